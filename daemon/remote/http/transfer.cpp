#include "daemon/remote/http/transfer.hpp"

#include <cmath>
#include <iomanip>
#include <system_error>

#include "common/random.hpp"
#include "daemon/remote/http/proxy.hpp"
#include "daemon/remote/http/rate_limits.hpp"
#include "daemon/remote/refusal.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::Seconds;
using proto::concat;

constexpr std::size_t kLargestDocument = std::size_t{16} << 20U;
constexpr std::size_t kLargestErrorBody = std::size_t{16} << 10U;
/// An attempt counts as alive each time kSignOfLife bytes arrive, and a request makes progress each time
/// kProgress bytes do. So a slow trickle cannot keep either going for ever.
constexpr std::uint64_t kSignOfLife = 1024;
constexpr std::uint64_t kProgress = 16384;
constexpr Seconds kFirstPause(0.05);
constexpr Seconds kReplicaPause(0.001);
constexpr Seconds kLongestStall(20);
constexpr Seconds kFirstContact(5);
/// After this many replies in a row with another tag, no replica is taken to have the wanted one. With two
/// replicas that is wrong once in 2^32 requests. Where there are known to be replicas, there may be many.
constexpr int kMaxOtherTags = 32;
constexpr int kMaxOtherTagsAmongReplicas = 256;

constexpr std::string_view kChanged = "it has changed since it was opened: open the loader again";

/// libcurl's longer messages are not used, since they can quote a URL or a proxy's password.
std::string describe_result(CURLcode result, CURL* easy) {
  if (result == CURLE_OK || result == CURLE_PARTIAL_FILE) return "the reply is cut short";
  long error = 0;
  curl().easy_getinfo(easy, CURLINFO_OS_ERRNO, &error);
  const std::string text = curl().easy_strerror(result);
  return error == 0 ? text
                    : concat(text, " (", std::generic_category().message(static_cast<int>(error)), ")");
}

std::uint64_t random_bits(std::uint64_t salt) {
  return common::derive(static_cast<std::uint64_t>(common::Clock::now().time_since_epoch().count()), salt);
}

bool holds_content(const ReplyHead& head) { return head.status == 200 || head.status == 206; }

}  // namespace

Transfer::Transfer(Get get, HttpSession& session)
    : get_(std::move(get)),
      session_(session),
      route_(*get_.target, get_.end.has_value(), session.resolving),
      authenticator_(*get_.target, session),
      last_turn_(session.now),
      progressed_(session.now),
      next_(get_.begin) {}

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
  waiting_for_.clear();
  const bool due = attempt_.easy == nullptr && !ended_ && session_.now >= due_;
  if (due && route_.choose() && !waits_for_quota() && !waits_for_keys()) start_attempt();
  last_turn_ = session_.now;
}

bool Transfer::waits_for_quota() {
  const Seconds wait = time_until_quota(quota_name());
  if (wait == Seconds(0) || wait > session_.timeout || waited_for_quota_ > session_.timeout) return false;
  // The server has said when it will answer, so up to `timeout` of this wait does not count against the
  // request.
  waited_for_quota_ += session_.now - last_turn_;
  progressed_ += session_.now - last_turn_;
  waiting_for_ = concat("waiting ", std::ceil(wait.count()), " s for the server's rate limit");
  return true;
}

bool Transfer::waits_for_keys() {
  const Authenticator::State state = authenticator_.prepare();
  if (state == Authenticator::State::ready) return false;
  if (state == Authenticator::State::failed) {
    fail(authenticator_.problem());
  } else if (session_.now - progressed_ >= session_.timeout) {
    fail(concat(authenticator_.problem(), ". Gave up after ", session_.timeout.count(),
                " s; raise timeout to wait longer"));
  }
  waiting_for_ = "waiting for keys: " + authenticator_.problem();
  return true;
}

void Transfer::start_attempt() {
  if (!get_.take) {
    outcome_.body.clear();
    next_ = get_.begin;
  }
  attempt_ = {};
  attempt_.from = next_;
  attempt_.last_alive = session_.now;
  attempt_.easy = curl().easy_init();
  if (attempt_.easy == nullptr) throw std::bad_alloc();
  set(CURLOPT_URL, route_.url().c_str());
  if (get_.end && !route_.resolves()) set(CURLOPT_RANGE, concat(next_, "-", *get_.end - 1).c_str());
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
  // A proxy's answer to CONNECT must not be taken for the server's.
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (other_tags_ > 0) {
    // A new connection, to any of the host's addresses, may reach another replica.
    set(CURLOPT_FRESH_CONNECT, 1L);
    set(CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    set(CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
  }
  set_certificates();
  if (route_.on_own_site()) set_credentials();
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
  const Target& target = *get_.target;
  if (!target.user.empty() || !target.password.empty()) {
    set(CURLOPT_USERNAME, target.user.c_str());
    set(CURLOPT_PASSWORD, target.password.c_str());
  }
  for (const std::string& line : authenticator_.headers(route_.url())) {
    curl_slist* longer = curl().slist_append(attempt_.headers, line.c_str());
    if (longer == nullptr) throw std::bad_alloc();
    attempt_.headers = longer;
  }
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
  if (!holds_content(attempt_.head)) return attempt_.error_body.append(bytes).size() < kLargestErrorBody;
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
    waited_for_quota_ = {};
    authenticator_.note_progress();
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
  if (route_.resolves()) return false;
  const ReplyHead& head = attempt_.head;
  outcome_.ranged = head.status == 206;
  outcome_.version = {head.size().value_or(get_.expected != nullptr ? get_.expected->size : 0),
                      route_.tag_of(head)};
  outcome_.next_page = head.next_page;
  attempt_.position = outcome_.ranged ? head.range_start.value_or(UINT64_MAX) : 0;
  if (attempt_.position > next_) {
    fail("the server answers with another range than was asked for");
  } else if (get_.expected != nullptr && outcome_.version.size != get_.expected->size) {
    fail(kChanged);
  } else if (get_.expected == nullptr && get_.end && !head.size()) {
    fail("the server does not tell its size: download it, and name the file");
  }
  attempt_.accepted = !ended_ && accept_tag();
  return attempt_.accepted;
}

/// Nothing short of all the bytes shows that two tags stand for the same content. So a request takes bytes
/// only under the tag that it wants, and asks again until it reaches a replica that has it.
bool Transfer::accept_tag() {
  if (get_.expected == nullptr && !get_.end) return true;
  ReplicaTags& tags = session_.replica_tags;
  const std::string& url = get_.target->url;
  const bool wanted = get_.expected != nullptr ? outcome_.version.tag == get_.expected->tag
                                               : !tags.prefers_other_tag(url, outcome_.version);
  if (!wanted) {
    const int limit =
        get_.expected != nullptr && tags.has_replicas(url) ? kMaxOtherTagsAmongReplicas : kMaxOtherTags;
    attempt_.other_replica = ++other_tags_ < limit && session_.now - progressed_ < session_.timeout;
    if (attempt_.other_replica) return false;
  }
  if (get_.expected == nullptr) {
    tags.note_version(url, outcome_.version);
  } else if (!wanted) {
    fail(kChanged);
  } else if (other_tags_ > 0) {
    tags.note_replicas(url);
  }
  other_tags_ = 0;
  return !ended_;
}

void Transfer::end_attempt(CURLcode result) {
  const char* found = nullptr;
  curl().easy_getinfo(attempt_.easy, CURLINFO_REDIRECT_URL, &found);
  const std::string location = found != nullptr ? found : "";
  long tunnel_status = 0;
  curl().easy_getinfo(attempt_.easy, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
  const std::string reason = describe_result(result, attempt_.easy);
  drop_attempt();
  note_quota();
  ReplyHead& head = attempt_.head;
  if (thrown_) ended_ = true;
  if (!ended_ && holds_content(head) && result == CURLE_OK && !attempt_.accepted) accept();
  if (ended_) return;

  if (attempt_.accepted &&
      (get_.end ? next_ >= std::min(*get_.end, outcome_.version.size) : result == CURLE_OK)) {
    route_.note_success();
    ended_ = true;
  } else if (attempt_.other_replica) {
    // Half of the requests pause, or a balancer that takes turns could keep giving each one the same replica.
    due_ = session_.now + (random_bits(next_) % 2 == 0 ? Seconds(0) : kReplicaPause);
    route_.restart();
  } else if (tunnel_status >= 300 || head.status == 407) {
    head.status = tunnel_status >= 300 ? tunnel_status : head.status;
    const std::string refusal = describe_proxy_refusal(head.status, route_.url());
    is_transient(head, "") ? retry(refusal) : fail(refusal);
  } else if (!location.empty()) {
    if (const auto objection = route_.follow(location, head)) fail(*objection);
  } else if (route_.resolves() && head.status >= 200 && !is_transient(head, attempt_.error_body)) {
    route_.remember_resolved_url();
  } else if (holds_content(head) || head.status < 200) {
    handle_failure(result, reason);
  } else {
    handle_refusal();
  }
}

void Transfer::handle_failure(CURLcode result, const std::string& reason) {
  if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
    return fail(concat(reason, ": name the file of its authority's certificate in ",
                       get_.target->aws ? "AWS_CA_BUNDLE" : "CURL_CA_BUNDLE"));
  }
  if (result == CURLE_URL_MALFORMAT || result == CURLE_UNSUPPORTED_PROTOCOL ||
      result == CURLE_BAD_FUNCTION_ARGUMENT)
    return fail(reason);
  const bool unreached =
      result == CURLE_COULDNT_RESOLVE_PROXY || result == CURLE_COULDNT_CONNECT || result == CURLE_PROXY;
  const std::string proxy = unreached ? name_of_proxy(route_.url()) : "";
  retry(proxy.empty() ? reason : concat(reason, ", which may be due to ", proxy));
}

void Transfer::handle_refusal() {
  const ReplyHead& head = attempt_.head;
  const std::string& body = attempt_.error_body;
  const bool own_site = route_.on_own_site();
  std::string reason = own_site ? describe_refusal(head, body, *get_.target)
                                : describe_refusal_after_redirect(head, body, route_.url());
  outcome_.beyond_end = head.status == 416;
  if (outcome_.beyond_end)
    reason = get_.expected != nullptr ? kChanged : "it is empty, or shorter than it was";
  if (const Seconds wait = time_until_quota(quota_name()); head.status == 429 && wait > session_.timeout) {
    return fail(concat(reason, ". Its rate limit lasts for ", std::ceil(wait.count()),
                       " s; raise timeout to wait that long"));
  }
  if (is_transient(head, body) || (own_site && authenticator_.note_refusal(head, body)) ||
      route_.note_refusal())
    return retry(std::move(reason));
  fail(reason);
}

void Transfer::note_quota() {
  const ReplyHead& head = attempt_.head;
  if (!head.quota_empty || !head.quota_reset) return;
  // Retry-After takes precedence where a server gives both.
  note_empty_quota(quota_name(), Seconds(static_cast<double>(head.retry_after.value_or(*head.quota_reset))));
}

/// The Hub limits listings and files separately.
std::string Transfer::quota_name() const {
  return site_of(route_.url()) + (get_.end ? " files" : " documents");
}

void Transfer::check_for_stall() {
  if (attempt_.easy == nullptr || session_.now - attempt_.last_alive < stall_limit()) return;
  drop_attempt();
  retry("the server has stalled");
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
  const double share = 0.5 + static_cast<double>(random_bits(next_) % 512) / 1024;
  Seconds pause = std::min(kFirstPause * std::exp2(std::min(failures_, 16) - 1), stall_limit() / 2) * share;
  if (get_.take && next_ > attempt_.from) pause = {};
  pause = std::max(pause, Seconds(static_cast<double>(attempt_.head.retry_after.value_or(0))));
  due_ = session_.now + std::min(pause, time_limit - spent);
  route_.restart();
}

void Transfer::fail(std::string_view why) {
  outcome_.error = concat("cannot read ", get_.target->shown, ": ", why);
  ended_ = true;
}

Seconds Transfer::stall_limit() const { return std::min(session_.timeout / 4, kLongestStall); }

std::string Transfer::note() const {
  return !waiting_for_.empty() || last_error_.empty() ? waiting_for_ : "retrying: " + last_error_;
}

void Transfer::report() {
  if (thrown_) std::rethrow_exception(thrown_);
  get_.done ? get_.done(outcome_) : outcome_.check();
}

}  // namespace stoker::daemon
