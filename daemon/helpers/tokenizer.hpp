#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <thread>

#include "daemon/helpers/python_helper.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// Texts to tokenise, and afterwards their token ids.
struct TextBatch {
  void add(std::string_view one) {
    text += one;
    sizes.push_back(one.size());
  }
  /// Returns the ids of `count` neighbouring texts.
  [[nodiscard]] std::span<const std::uint32_t> ids_of(std::size_t first, std::size_t count = 1) const {
    return std::span(ids).subspan(starts[first], starts[first + count] - starts[first]);
  }

  /// The number of neighbouring texts that make one document. The special tokens that the tokenizer adds by
  /// itself go around the whole document.
  std::size_t texts_per_document = 1;
  std::string text{};
  std::vector<std::uint64_t> sizes{};

  std::vector<std::uint32_t> ids{};
  std::vector<std::uint64_t> starts{0};         ///< Where each text's ids start, and then where the last end.
  std::map<std::size_t, std::string> faults{};  ///< Why the tokenizer has refused the text of that number.
};

/// Runs the user's tokenizer in helper processes, of which there are at most as many as the queue has
/// workers. One thread may use it, which must not fork after its first submit().
class Tokenizer {
 public:
  struct Job {
    TextBatch batch;
    bool done = false;
    std::exception_ptr failure{};
  };

  /// Returns the tokenizer that the option "tokenizer" describes. Equal options give one object, and so share
  /// its processes. The first call loads it once to check it. Throws BadSpec.
  static std::shared_ptr<Tokenizer> of(const proto::Arguments& arguments);

  /// The contents are those of the file at `path`, or a pickle if that is empty.
  Tokenizer(std::string contents, std::string path);
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;
  ~Tokenizer();

  [[nodiscard]] const std::string& contents() const { return contents_; }
  /// It covers the vocabulary, if the tokenizer shows one, and the ids of a fixed text.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }
  /// Returns how many jobs must be under way to keep the processes busy.
  [[nodiscard]] std::size_t useful_jobs() const { return 2 * threads_.size() + 1; }

  /// The caller must leave the job alone until wait() has returned.
  void submit(std::shared_ptr<Job> job);
  /// Throws BadSpec if the tokenizer could not be run.
  void wait(const Job& job);

 private:
  /// Has the helper load the tokenizer. With `identify`, the result is its fingerprint.
  std::uint64_t load(Conversation& conversation, bool identify) const;
  void serve_jobs();
  /// Waits for a job. It returns null once the threads must end.
  std::shared_ptr<Job> take_job();
  void finish(Job& job, std::exception_ptr failure);
  void add_process();

  std::string contents_;
  std::string path_;
  std::uint64_t fingerprint_ = 0;
  std::vector<std::thread> threads_;  ///< Each has a helper to itself.

  std::mutex mutex_;  ///< It guards the next three members, and each job's `done` and `failure`.
  std::deque<std::shared_ptr<Job>> waiting_;
  std::set<std::thread::id> warmed_up_;  ///< The threads that have finished a job.
  bool stopping_ = false;
  std::condition_variable submitted_;
  std::condition_variable finished_;
};

}  // namespace stoker::daemon
