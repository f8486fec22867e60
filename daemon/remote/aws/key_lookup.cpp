#include "daemon/remote/aws/key_lookup.hpp"

#include <system_error>

#include "daemon/remote/target.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

// These are exit codes of the AWS CLI, and ask_botocore.py uses the last two as well.
constexpr int kUnknownCommandInVersion1 = 2;
constexpr int kUnknownCommand = 252;
constexpr int kNoKeys = 253;

bool is_missing_tool(KeyProgram::Kind kind, int code) {
  return kind != KeyProgram::Kind::credential_process &&
         (code == BackgroundProgram::kNotFound || code == BackgroundProgram::kNotExecutable ||
          code == kUnknownCommand || code == kUnknownCommandInVersion1);
}

}  // namespace

std::optional<KeyLookup::Result> KeyLookup::poll() {
  std::optional<Result> result;
  try {
    result = advance();
  } catch (const std::system_error& error) {
    result = failure("cannot be started with /bin/sh: " + error.code().message());
  }
  if (result) running_.reset();
  return result;
}

std::optional<KeyLookup::Result> KeyLookup::advance() {
  spent_ += clock_.advance();
  for (; current_ < source_.programs.size(); ++current_) {
    const KeyProgram& program = source_.programs[current_];
    if (!running_) running_.emplace(program.words, source_.environment);
    const std::optional<int> code = running_->poll();
    if (!code) {
      if (spent_ < limit_) return std::nullopt;
      return failure(concat("has not answered in ", limit_.count(), " s"), true);
    }
    if (!is_missing_tool(program.kind, *code)) return result_of(*code, running_->output());
    running_.reset();
  }
  return failure("needs botocore or version 2.9 of the AWS CLI: run pip install botocore", true);
}

KeyLookup::Result KeyLookup::result_of(int code, const std::string& output) const {
  const KeyProgram& program = source_.programs[current_];
  if (code == 0) {
    try {
      return {parse_printed_keys(output)};
    } catch (const RemoteError& error) {
      return failure(error.what(), true);
    }
  }
  if (code == BackgroundProgram::kStopped) return failure("was killed, or prints far too much");
  if (program.kind == KeyProgram::Kind::credential_process) {
    if (code == BackgroundProgram::kNotFound || code == BackgroundProgram::kNotExecutable)
      return failure(concat("cannot run ", proto::one_line(program.words[0]), ": give a program's full path"),
                     true);
    // What the program printed is not quoted, since it may hold keys.
    return failure(concat("exits with code ", code, ": run it in a terminal to see why"));
  }
  if (code == kNoKeys) return failure("finds no keys", true);
  if (program.kind == KeyProgram::Kind::aws_cli || code != 1 || output.empty())
    return failure(concat("exits with code ", code, ": run aws configure export-credentials to see why"));
  const std::string_view reason = proto::trimmed(output);
  return failure(concat("fails in botocore (", proto::one_line(reason.substr(reason.rfind('\n') + 1)),
                        "): check the settings, or log in again"));
}

KeyLookup::Result KeyLookup::failure(const std::string& predicate, bool permanent) const {
  return {.error = concat(source_.name, " ", predicate), .permanent = permanent};
}

}  // namespace stoker::daemon
