#include "daemon/helpers/tokenizer.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/errors.hpp"
#include "common/processes.hpp"
#include "common/ring/activity.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "proto/encoding.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Is thrown in a thread to end it.
struct TokenizerStopped {};

void encode_texts(Conversation& conversation, TextBatch& batch) {
  conversation.send(proto::Document(nlohmann::json{{"texts", batch.sizes.size()},
                                                   {"texts_per_document", batch.texts_per_document}}),
                    {bytes_of_all<std::uint64_t>(batch.sizes), batch.text});
  const Conversation::Message reply = conversation.receive();
  const std::size_t count = batch.sizes.size() + 1;
  STOKER_CHECK(reply.payload.size() >= count * sizeof(std::uint64_t));
  const auto* starts = reinterpret_cast<const std::uint64_t*>(reply.payload.data());
  batch.starts.assign(starts, starts + count);
  STOKER_CHECK(reply.payload.size() == count * sizeof(*starts) + batch.starts.back() * sizeof(std::uint32_t));
  const auto* ids = reinterpret_cast<const std::uint32_t*>(starts + count);
  batch.ids.assign(ids, ids + batch.starts.back());
  for (const nlohmann::json& fault : reply.header.json().at("faults"))
    batch.faults[fault.at(0)] = fault.at(1);
  batch.text = std::string();
}

/// The file is read once, so that a helper which starts later cannot find another tokenizer there.
std::shared_ptr<Tokenizer> read_tokenizer_file(std::string path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) path += "/tokenizer.json";
  const std::optional<std::string> bytes = common::read_file(path);
  if (bytes) return std::make_shared<Tokenizer>(proto::decode_text(*bytes, path), path);
  const std::string why = std::generic_category().message(errno);
  throw proto::BadSpec(proto::concat("tokenizer: cannot read ", path, ": ", why,
                                     ". Give the path of a tokenizer.json, and not a model's name"));
}

}  // namespace

std::shared_ptr<Tokenizer> Tokenizer::of(const proto::Arguments& arguments) {
  const std::optional<std::string> pickle = arguments["tokenizer"]["pickle"].text();
  if (!pickle && !arguments["tokenizer"].text())
    arguments.refuse("tokenizer", "the path of a tokenizer.json");
  const std::string description = pickle ? *pickle : arguments.path("tokenizer");
  // A Python worker compiles its ops more than once, so a tokenizer stays for as long as the process.
  static auto& known = *new std::map<std::uint64_t, std::shared_ptr<Tokenizer>>();
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Tokenizer>& tokenizer = known[hash(description)];
  if (!tokenizer)
    tokenizer = pickle ? std::make_shared<Tokenizer>(description, "") : read_tokenizer_file(description);
  return tokenizer;
}

Tokenizer::Tokenizer(std::string contents, std::string path)
    : contents_(std::move(contents)), path_(std::move(path)) {
  fingerprint_ = PythonHelper("tokenizer", "the tokenizer").talk({}, [this](Conversation& conversation) {
    return load(conversation, true);
  });
}

Tokenizer::~Tokenizer() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  submitted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::uint64_t Tokenizer::load(Conversation& conversation, bool identify) const {
  conversation.send(proto::Document(nlohmann::json{{"path", path_}, {"identify", identify}}), {contents_});
  return hash(conversation.receive().payload);
}

void Tokenizer::submit(std::shared_ptr<Job> job) {
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(job));
  submitted_.notify_one();
  // Two processes start at once, since that takes no longer than starting one.
  if (threads_.size() < std::min<std::size_t>(waiting_.size(), 2)) add_process();
}

void Tokenizer::wait(const Job& job) {
  std::unique_lock lock(mutex_);
  // A process costs memory, so the pool grows only if all its processes are at work and cannot keep up.
  if (!job.done && waiting_.size() > threads_.size() && warmed_up_.size() == threads_.size()) {
    for (std::size_t more = (warmed_up_.size() + 1) / 2; more > 0; --more) add_process();
  }
  // A wait without a limit would pass for a deadlock in a forked worker.
  while (!finished_.wait_for(lock, std::chrono::seconds(1), [&] { return job.done; })) continue;
  common::Activity::heartbeat();
  if (job.failure) std::rethrow_exception(job.failure);
}

void Tokenizer::add_process() {
  if (threads_.size() < helper_settings().workers) threads_.emplace_back([this] { serve_jobs(); });
}

void Tokenizer::serve_jobs() {
  common::become_background_thread("stoker-tokenize");
  PythonHelper helper("tokenizer", "the tokenizer");
  const auto check_stop = [this] {
    const std::scoped_lock lock(mutex_);
    if (stopping_) throw TokenizerStopped();
  };
  std::shared_ptr<Job> job;
  const auto run_jobs = [&](Conversation& conversation) {
    load(conversation, false);
    for (; job; job = take_job()) {
      encode_texts(conversation, job->batch);
      conversation.note_progress();
      finish(*job, nullptr);
    }
  };
  while ((job = take_job())) {
    try {
      helper.talk(check_stop, run_jobs);
    } catch (...) {
      finish(*job, std::current_exception());
    }
  }
}

std::shared_ptr<Tokenizer::Job> Tokenizer::take_job() {
  std::unique_lock lock(mutex_);
  submitted_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
  if (stopping_) return nullptr;
  std::shared_ptr<Job> job = std::move(waiting_.front());
  waiting_.pop_front();
  return job;
}

void Tokenizer::finish(Job& job, std::exception_ptr failure) {
  const std::scoped_lock lock(mutex_);
  job.done = true;
  job.failure = std::move(failure);
  warmed_up_.insert(std::this_thread::get_id());
  finished_.notify_one();
}

}  // namespace stoker::daemon
