#include <algorithm>

#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/arrays/megatron.hpp"
#include "daemon/sources/parts_read.hpp"
#include "daemon/sources/rows.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

std::uint64_t count_words(std::string_view array) { return array.size() / sizeof(std::uint64_t); }
std::uint64_t word_at(std::string_view array, std::uint64_t index) {
  return value_at<std::uint64_t>(array, index * sizeof(std::uint64_t));
}

/// A writer that marks no documents leaves only the first entry. Each sequence is then a document.
bool marks_documents(const MegatronFiles& files) { return count_words(files.documents) > 1; }

std::uint64_t count_documents(const MegatronFiles& files) {
  const std::uint64_t sequences = count_words(files.starts);
  if (!marks_documents(files)) return sequences;
  const std::uint64_t count = count_words(files.documents) - 1;
  if (word_at(files.documents, 0) == 0 && word_at(files.documents, count) == sequences) return count;
  throw proto::BadSpec(proto::concat("the documents of ", files.index_path, " do not cover its ", sequences,
                                     " sequences: is it damaged, or unfinished?"));
}

class MegatronDocuments final : public Source {
 public:
  MegatronDocuments(std::vector<MegatronFiles> files, std::string origin)
      : files_(std::move(files)), files_read_(files_.size()) {
    Hasher hasher;
    for (const MegatronFiles& each : files_) {
      first_ids_.push_back(std::exchange(info_.count, info_.count + count_documents(each)));
      hasher.add(bytes_of(std::array{sampled_hash(each.data.bytes), sampled_hash(each.index->bytes())}));
    }
    info_.fields = {{"tokens", {proto::FieldKind::ragged, proto::DType::int64, {proto::kVaries}, true}}};
    info_.fingerprint = hasher.value();
    info_.origin = std::move(origin);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    const std::size_t file = range_holding(first_ids_, id);
    return name_.format(files_[file].data_path, "document", id - first_ids_[file]);
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    const std::size_t file = range_holding(first_ids_, id);
    files_read_.note(file);
    const MegatronFiles& own = files_[file];
    const std::uint64_t begin = start_of(own, id - first_ids_[file]);
    const std::uint64_t end = start_of(own, id - first_ids_[file] + 1);
    if (begin > end || end > own.data.bytes.size() || (begin | end) % size_of(own.dtype) != 0)
      throw common::BadSample(
          proto::concat(own.index_path, " is damaged: it puts the document at bytes ", begin, " to ", end));
    tokens_.resize((end - begin) / size_of(own.dtype));
    convert_numbers(own.dtype, own.data.bytes.data() + begin, std::span(tokens_));
    fields[0] = {proto::DType::int64, {std::ssize(tokens_)}, data_of(tokens_.data())};
  }

  bool confirm_reads() override {
    return files_read_.confirm([this](std::size_t file) {
      const bool is_index_same = files_[file].index->confirm();
      return files_[file].data.confirm() && is_index_same;
    });
  }

 private:
  /// Returns the offset of a document in the .bin. It lies beyond the end if the index is damaged.
  static std::uint64_t start_of(const MegatronFiles& files, std::uint64_t document) {
    const std::uint64_t sequence = marks_documents(files) ? word_at(files.documents, document) : document;
    if (sequence < count_words(files.starts)) return word_at(files.starts, sequence);
    return sequence == count_words(files.starts) ? files.data.bytes.size() : UINT64_MAX;
  }

  std::vector<MegatronFiles> files_;
  PartsRead files_read_;
  std::vector<std::uint64_t> first_ids_;
  std::vector<std::int64_t> tokens_;
  SourceInfo info_;
  RowName name_;
};

}  // namespace

std::unique_ptr<Source> make_megatron_documents(std::vector<MegatronFiles> files, std::string origin) {
  return std::make_unique<MegatronDocuments>(std::move(files), std::move(origin));
}

}  // namespace stoker::daemon
