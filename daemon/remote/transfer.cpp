#include "daemon/remote/transfer.hpp"

#include <cmath>
#include <iomanip>
#include <system_error>

#include "common/random.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::Seconds;
using proto::concat;

constexpr int kMaxRedirects = 10;
constexpr std::size_t kLargestDocument = std::size_t{16} << 20U;
constexpr std::size_t kLargestErrorBody = std::size_t{16} << 10U;
/// An attempt counts as alive each time kSignOfLife bytes arrive, and a request makes progress each time
/// kProgress bytes do. So a slow trickle cannot keep either going for ever.
constexpr std::uint64_t kSignOfLife = 1024;
constexpr std::uint64_t kProgress = 16384;
constexpr Seconds kFirstPause(0.05);
constexpr Seconds kLongestStall(20);
constexpr Seconds kFirstContact(5);

constexpr std::string_view kChanged = "it has changed since it was opened: open the loader again";
/// S3 demands this header, and libcurl adds it only from version 8. It is the SHA-256 of no bytes.
constexpr const char* kEmptyPayload =
    "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

/// libcurl's longer messages are not used, since they can quote a URL or a proxy's password.
std::string describe_result(CURLcode result, CURL* easy) {
  if (result == CURLE_OK || result == CURLE_PARTIAL_FILE) return "the reply is cut short";
  long error = 0;
  curl().easy_getinfo(easy, CURLINFO_OS_ERRNO, &error);
  const std::string text = curl().easy_strerror(result);
  return error == 0 ? text
                    : concat(text, " (", std::generic_category().message(static_cast<int>(error)), ")");
}

}  // namespace

Transfer::Transfer(Get get, HttpSession& session)
    : get_(std::move(get)),
      session_(session),
      url_(get_.target->url),
      progressed_(session.now),
      next_(get_.begin) {
  const auto found = session_.redirect_cache.find(url_);
  from_redirect_cache_ = found != session_.redirect_cache.end();
  if (from_redirect_cache_) url_ = found->second;
}

Transfer& Transfer::of(CURL* easy) {
  char* transfer = nullptr;
  curl().easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
  return *reinterpret_cast<Transfer*>(transfer);
}

template <class Value>
void Transfer::set(CURLoption option, Value value) {
  if (curl().easy_setopt(attempt_.easy, option, value) == CURLE_OUT_OF_MEMORY) throw std::bad_alloc();
}

void Transfer::start_if_due() {
  if (attempt_.easy != nullptr || ended_ || session_.now < due_) return;
  if (!get_.take) {
    outcome_.body.clear();
    next_ = get_.begin;
  }
  attempt_ = {};
  attempt_.from = next_;
  attempt_.last_alive = session_.now;
  attempt_.easy = curl().easy_init();
  if (attempt_.easy == nullptr) throw std::bad_alloc();
  set(CURLOPT_URL, url_.c_str());
  if (get_.end) set(CURLOPT_RANGE, concat(next_, "-", *get_.end - 1).c_str());
  set(CURLOPT_USERAGENT, "stoker/" STOKER_VERSION);
  // HTTP/2 would put all requests on one connection, and servers limit each connection's rate.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_BUFFERSIZE, 128L << 10U);
  set(CURLOPT_PRIVATE, this);
  set(CURLOPT_HEADERFUNCTION, &on_header);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, &on_body);
  set(CURLOPT_WRITEDATA, this);
  set_certificates();
  if (site_of(url_) == site_of(get_.target->url)) set_credentials();
  if (curl().multi_add_handle(session_.multi, attempt_.easy) != CURLM_OK) throw std::bad_alloc();
}

void Transfer::set_certificates() {
  const AwsSettings* aws = get_.target->aws.get();
  const std::string& file = aws != nullptr && !aws->ca_bundle.empty() ? aws->ca_bundle : session_.ca_file;
  if (file.empty() && session_.ca_folder.empty()) return;
  set(CURLOPT_CAINFO, file.empty() ? nullptr : file.c_str());
  // If it has a certificate folder, even the default one, libcurl parses the file again for each connection.
  set(CURLOPT_CAPATH, session_.ca_folder.empty() ? nullptr : session_.ca_folder.c_str());
}

void Transfer::set_credentials() {
  const AwsSettings* aws = get_.target->aws.get();
  const std::string& user = aws != nullptr ? aws->key_id : get_.target->user;
  const std::string& password = aws != nullptr ? aws->secret : get_.target->password;
  if (user.empty() && password.empty()) return;
  set(CURLOPT_USERNAME, user.c_str());
  set(CURLOPT_PASSWORD, password.c_str());
  if (aws == nullptr) return;
  set(CURLOPT_AWS_SIGV4, concat("aws:amz:", aws->region, ":s3").c_str());
  attempt_.headers = curl().slist_append(nullptr, kEmptyPayload);
  if (!aws->session_token.empty())
    curl().slist_append(attempt_.headers, ("x-amz-security-token: " + aws->session_token).c_str());
  set(CURLOPT_HTTPHEADER, attempt_.headers);
}

void Transfer::drop_attempt() {
  if (attempt_.easy == nullptr) return;
  curl().multi_remove_handle(session_.multi, attempt_.easy);
  curl().easy_cleanup(std::exchange(attempt_.easy, nullptr));
  curl().slist_free_all(std::exchange(attempt_.headers, nullptr));
}

std::size_t Transfer::on_header(char* data, std::size_t /*size*/, std::size_t count, void* transfer) {
  Transfer& self = *static_cast<Transfer*>(transfer);
  try {
    self.attempt_.head.add({data, count});
    self.session_.answered = true;
    return count;
  } catch (...) {
    self.thrown_ = std::current_exception();
    return 0;
  }
}

std::size_t Transfer::on_body(char* data, std::size_t /*size*/, std::size_t count, void* transfer) {
  Transfer& self = *static_cast<Transfer*>(transfer);
  try {
    return self.receive({data, count}) ? count : 0;
  } catch (...) {
    self.thrown_ = std::current_exception();
    return 0;
  }
}

bool Transfer::receive(std::string_view bytes) {
  if (attempt_.head.status != 200 && attempt_.head.status != 206)
    return attempt_.error_body.append(bytes).size() < kLargestErrorBody;
  if (!attempt_.accepted && !accept()) return false;
  const std::uint64_t start = std::exchange(attempt_.position, attempt_.position + bytes.size());
  attempt_.bytes_since_alive += bytes.size();
  if (attempt_.bytes_since_alive >= kSignOfLife) {
    attempt_.bytes_since_alive = 0;
    attempt_.last_alive = session_.now;
  }
  if (attempt_.position >= std::max(furthest_, start < next_ ? 0 : get_.begin) + kProgress) {
    furthest_ = attempt_.position;
    progressed_ = session_.now;
    failures_ = 0;
    last_error_.clear();
  }
  // A server that ignores the range also sends the bytes before and after it.
  const std::uint64_t end = get_.end.value_or(kLargestDocument);
  bytes = bytes.substr(std::min<std::uint64_t>(next_ - start, bytes.size()), end - next_);
  next_ += bytes.size();
  get_.take ? get_.take(bytes) : void(outcome_.body.append(bytes));
  if (!get_.end && attempt_.position > end) fail("the reply is far too long");
  return attempt_.position <= end;
}

bool Transfer::accept() {
  const ReplyHead& head = attempt_.head;
  outcome_.ranged = head.status == 206;
  outcome_.version = {head.size().value_or(get_.expected != nullptr ? get_.expected->size : 0),
                      std::string(head.tag())};
  attempt_.position = outcome_.ranged ? head.range_start.value_or(UINT64_MAX) : 0;
  if (attempt_.position > next_) {
    fail("the server answers with another range than was asked for");
  } else if (get_.expected != nullptr && outcome_.version != *get_.expected) {
    fail(kChanged);
  } else if (get_.expected == nullptr && get_.end && !head.size()) {
    fail("the server does not tell its size: download it, and name the file");
  }
  attempt_.accepted = !ended_;
  return attempt_.accepted;
}

void Transfer::end_attempt(CURLcode result) {
  const char* found = nullptr;
  curl().easy_getinfo(attempt_.easy, CURLINFO_REDIRECT_URL, &found);
  const std::string location = found != nullptr ? found : "";
  const std::string reason = describe_result(result, attempt_.easy);
  drop_attempt();
  const ReplyHead& head = attempt_.head;
  const bool success = head.status == 200 || head.status == 206;
  if (thrown_) ended_ = true;
  if (!ended_ && success && result == CURLE_OK && !attempt_.accepted) accept();
  if (ended_) return;

  if (attempt_.accepted &&
      (get_.end ? next_ >= std::min(*get_.end, outcome_.version.size) : result == CURLE_OK)) {
    if (redirects_ > 0) session_.redirect_cache[get_.target->url] = url_;
    ended_ = true;
  } else if (!location.empty()) {
    follow(location);
  } else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
    fail(concat(reason, ": name the file of its authority's certificate in ",
                get_.target->aws ? "AWS_CA_BUNDLE" : "CURL_CA_BUNDLE"));
  } else if (result == CURLE_URL_MALFORMAT || result == CURLE_UNSUPPORTED_PROTOCOL ||
             result == CURLE_BAD_FUNCTION_ARGUMENT) {
    fail(reason);
  } else if (success || head.status < 200) {
    retry(reason);
  } else if (from_redirect_cache_ || is_transient(head, attempt_.error_body)) {
    retry(describe_refusal(head, attempt_.error_body, *get_.target));
  } else {
    fail(head.status == 416 && get_.expected != nullptr
             ? std::string(kChanged)
             : describe_refusal(head, attempt_.error_body, *get_.target));
  }
}

void Transfer::check_for_stall() {
  if (attempt_.easy == nullptr || session_.now - attempt_.last_alive < stall_limit()) return;
  drop_attempt();
  retry("the server has stalled");
}

void Transfer::follow(const std::string& location) {
  const std::string site = site_of(location);
  if (++redirects_ > kMaxRedirects) return fail("it is redirected in a circle");
  if (!site.starts_with("https://") && !(site.starts_with("http://") && url_.starts_with("http://")))
    return fail("it is redirected to an address that is not https://");
  url_ = location;
}

void Transfer::retry(std::string reason) {
  last_error_ = std::move(reason);
  ++failures_;
  const Seconds spent = session_.now - progressed_;
  const Seconds time_limit = session_.answered ? session_.timeout : std::min(session_.timeout, kFirstContact);
  if (spent >= time_limit && failures_ > 1) {
    return fail(concat(last_error_, ". Gave up after ", failures_, " attempts in ", std::fixed,
                       std::setprecision(1), spent.count(), " s",
                       session_.answered ? "; raise timeout to wait longer" : "; check the address"));
  }
  // The pause is cut by a random part of up to half, so that workers which failed together do not retry
  // together.
  const auto ticks = static_cast<std::uint64_t>(common::Clock::now().time_since_epoch().count());
  const double share = 0.5 + static_cast<double>(common::derive(ticks, next_) % 512) / 1024;
  Seconds pause = std::min(kFirstPause * std::exp2(std::min(failures_, 16) - 1), stall_limit() / 2) * share;
  if (get_.take && next_ > attempt_.from) pause = {};
  pause = std::max(pause, Seconds(static_cast<double>(attempt_.head.retry_after.value_or(0))));
  due_ = session_.now + std::min(pause, time_limit - spent);
  if (std::exchange(from_redirect_cache_, false)) session_.redirect_cache.erase(get_.target->url);
  url_ = get_.target->url;
  redirects_ = 0;
}

void Transfer::fail(std::string_view why) {
  outcome_.error = concat("cannot read ", get_.target->shown, ": ", why);
  ended_ = true;
}

Seconds Transfer::stall_limit() const { return std::min(session_.timeout / 4, kLongestStall); }

void Transfer::report() {
  if (thrown_) std::rethrow_exception(thrown_);
  get_.done ? get_.done(outcome_) : outcome_.check();
}

}  // namespace stoker::daemon
