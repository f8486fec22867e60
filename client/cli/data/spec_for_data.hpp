#pragma once

#include <filesystem>
#include <stoker/spec.hpp>

namespace stoker::cli {

/// What a spec is wanted for, which decides the ops and the batch size that a plain dataset gets.
enum class Purpose : std::uint8_t { bench, check, peek };

/// Returns whether a command's DATA is taken for a spec file, and not for a dataset.
bool is_spec_file(const std::filesystem::path& data);

/// Returns the spec for a command's DATA: the content of a spec file, or a default spec for a dataset whose
/// format is recognised. Throws SpecError.
Spec spec_for(const std::filesystem::path& data, Purpose purpose = Purpose::bench);

}  // namespace stoker::cli
