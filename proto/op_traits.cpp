#include "proto/op_traits.hpp"

#include <nlohmann/json.hpp>

namespace stoker::proto {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OpTraits, selects_input, follows_field, annotation, runs_in_python,
                                   names_fields, reads_files, decodes, decodes_images, decodes_audio,
                                   decodes_video, opens_files, geometry, treats_as_image, depends_on_layout,
                                   takes_any_length, pads_sequences, pads_to_longest, layout, shape,
                                   inverse_scale, inverse_offset, side_inputs)

Document to_document(const OpTraits& traits) { return Document(nlohmann::json(traits)); }

OpTraits read_traits(const Document& document) { return document.json().get<OpTraits>(); }

}  // namespace stoker::proto
