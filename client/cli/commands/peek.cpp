#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "client/cli/commands/commands.hpp"
#include "client/cli/data/annotation_field.hpp"
#include "client/cli/data/image_field.hpp"
#include "client/cli/data/spec_for_data.hpp"
#include "client/cli/display/batch_text.hpp"
#include "client/cli/display/output_file.hpp"
#include "client/cli/display/progress_bar.hpp"
#include "client/cli/display/terminal.hpp"
#include "client/src/api/encoding.hpp"
#include "client/src/order/stream.hpp"

namespace stoker::cli {
namespace {

constexpr std::size_t kMaxDrawnRows = 64;

/// How one field of the batch is drawn, if at all.
struct DrawnField {
  std::string name;
  std::optional<AnnotationField> annotation;
  std::optional<ImageField> image{};
};

/// Keeps every option that affects the stream's bytes, but does not join a job's queue or fill its cache.
Spec peek_spec(const Spec& given) {
  return {.source = given.source,
          .ops = given.ops,
          .batch_size = given.batch_size,
          .shuffle = given.shuffle,
          .seed = given.seed,
          .shuffle_block = given.shuffle_block,
          .last_batch = given.last_batch,
          .shard = given.shard && !given.shard->by_launcher ? given.shard : Shard(),
          .workers = given.workers,
          .capacity = 1,
          .timeout = given.timeout,
          .on_error = given.on_error,
          .max_errors = given.max_errors,
          .time_major = given.time_major,
          .sampler = given.sampler,
          .batch_sampler = given.batch_sampler,
          .batch_ops = given.batch_ops,
          .steps = given.steps,
          .batch_by = given.batch_by};
}

std::shared_ptr<client::BatchData> first_batch(client::Stream& stream) {
  const auto pass = std::make_shared<client::Pass>();
  while (!pass->ended) {
    if (auto batch = stream.poll(pass)) return batch;
  }
  if (stream.spec().batch_by) throw SpecError("the samples do not make a batch for each rank");
  throw SpecError(proto::concat("the ",
                                stream.opened().stream ? "stream's" : std::to_string(stream.opened().count),
                                " samples do not fill one batch of ", stream.spec().batch_size));
}

std::vector<DrawnField> find_drawings(const Spec& spec, const client::BatchData& batch, std::size_t rows) {
  DescribedChains chains = describe_chains(client::to_document(spec)["ops"]);
  std::vector<DrawnField> drawn;
  for (const proto::Field& field : batch.queue->fields) {
    const std::size_t index = drawn.size();
    drawn.push_back({field.name, AnnotationField::find(batch, index, chains[field.name], rows)});
    if (!drawn[index].annotation)
      drawn[index].image = ImageField::find(batch, index, chains[field.name], rows);
  }
  return drawn;
}

/// Returns the annotations that follow an image. Those that follow none go on the first image that is no
/// mask.
std::vector<const DrawnField*> annotations_on(const DrawnField& image,
                                              const std::vector<DrawnField>& fields) {
  const auto first = std::ranges::find_if(
      fields, [](const DrawnField& each) { return each.image && !each.image->is_mask(); });
  std::vector<const DrawnField*> found;
  for (const DrawnField& field : fields) {
    if (!field.annotation) continue;
    const std::string& leader = field.annotation->leader();
    if (leader == image.name || (leader.empty() && first != fields.end() && &*first == &image))
      found.push_back(&field);
  }
  return found;
}

void save_picture(const std::string& path, const std::vector<DrawnField>& fields, std::size_t rows) {
  std::vector<std::vector<Picture>> samples(rows);
  std::string legend;
  for (const DrawnField& field : fields) {
    if (!field.image) continue;
    for (std::size_t row = 0; row < rows; ++row) samples[row].push_back(field.image->draw(row));
    const std::string caption = field.image->caption();
    legend += proto::concat("  ", one_line(field.name), caption.empty() ? "" : ", ", caption, "\n");
    for (const DrawnField* over : annotations_on(field, fields)) {
      for (std::size_t row = 0; row < rows; ++row)
        over->annotation->draw(row, field.image->scale(row), samples[row].back());
      legend += proto::concat("  ", one_line(over->name), ", drawn on ", one_line(field.name), "\n");
    }
  }
  if (legend.empty()) {
    throw Error(
        one_line(path) +
        " is not written, since no field is an image. One that holds image files "
        "needs decode_image in a spec file, one of videos needs decode_video, and a flat one needs reshape");
  }
  write_atomically(path, encode_png(make_grid(samples)));
  std::cout << '\n'
            << one_line(path) << " shows " << rows << (rows == 1 ? " row" : " rows") << " of\n"
            << legend;
}

}  // namespace

int peek(const PeekOptions& options) {
  clear_progress_on_signal();
  if (options.output) check_writable(*options.output);
  const Spec spec = peek_spec(spec_for(options.data, Purpose::peek));
  client::Stream stream(client::make_request(client::to_document(spec)),
                        {.warn = [](const std::string& text) { client::print_warning(one_line(text)); }},
                        client::SpecSampler(spec));
  const int columns = std::max(terminal_columns(STDOUT_FILENO), 40);
  const std::uint64_t steps = stream.order().has_length() ? stream.steps() : 0;
  std::cout << dataset_text(stream.spec(), stream.opened(), steps, columns) << std::flush;

  const std::shared_ptr<client::BatchData> batch = first_batch(stream);
  stream.close();
  const std::size_t rows = std::min(batch->request.ids.size(), kMaxDrawnRows);
  const std::vector<DrawnField> drawn = find_drawings(spec, *batch, rows);
  std::vector<bool> is_image(drawn.size());
  std::transform(drawn.begin(), drawn.end(), is_image.begin(),
                 [](const DrawnField& each) { return each.image.has_value(); });
  std::cout << '\n' << batch_text(*batch, is_image, columns) << std::flush;
  if (options.output) save_picture(*options.output, drawn, rows);
  return 0;
}

}  // namespace stoker::cli
