#pragma once

#include <filesystem>
#include <stoker/spec.hpp>

namespace stoker::cli {

/// What a spec is wanted for, which decides the ops and the batch size that a plain dataset gets.
enum class Purpose : std::uint8_t { bench, check, peek };

/// Whether a command's DATA is taken for a spec file, and not for a dataset.
bool is_spec_file(const std::filesystem::path& data);

/// The spec for a command's DATA: a spec file's own, or the usual one for a dataset whose format is
/// recognised. Throws SpecError.
Spec spec_for(const std::filesystem::path& data, Purpose purpose = Purpose::bench);

}  // namespace stoker::cli
