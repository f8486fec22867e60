#include "daemon/remote/http/http_client.hpp"

#include <unistd.h>

#include "common/paths.hpp"
#include "daemon/remote/http/curl.hpp"
#include "daemon/remote/http/transfer.hpp"

namespace stoker::daemon {
namespace {

/// This is enough for one worker to read 1,000 scattered samples a second from a server that is 50 ms away.
constexpr std::size_t kMaxConnections = 64;
constexpr common::Seconds kLongestTimeout(3600);

/// Finds the certificate authorities' file. A wheel's libcurl knows only the path on the system that built
/// it.
std::string find_ca_file() {
  for (const char* name : {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const auto given = common::environment(name)) return *given;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (::access(path, R_OK) == 0) return path;
  }
  return {};
}

}  // namespace

HttpClient::HttpClient(common::Seconds timeout, bool answered) : session_(std::make_unique<HttpSession>()) {
  session_->timeout = std::min(timeout, kLongestTimeout);
  session_->ca_file = find_ca_file();
  session_->ca_folder = common::environment("SSL_CERT_DIR").value_or("");
  session_->answered = answered;
  session_->multi = curl().multi_init();
  if (session_->multi == nullptr) throw std::bad_alloc();
  curl().multi_setopt(session_->multi, CURLMOPT_MAXCONNECTS, long{kMaxConnections});
}

HttpClient::~HttpClient() {
  running_.clear();
  curl().multi_cleanup(session_->multi);
}

void HttpClient::step() {
  for (; !waiting_.empty() && running_.size() < kMaxConnections; waiting_.pop_front())
    running_.push_back(std::make_unique<Transfer>(std::move(waiting_.front()), *session_));
  for (const auto& transfer : running_) transfer->start_if_due();
  curl().multi_poll(session_->multi, nullptr, 0, running_.empty() ? 60'000 : 20, nullptr);
  session_->now += clock_.advance();
  int count = 0;
  curl().multi_perform(session_->multi, &count);
  while (const CURLMsg* message = curl().multi_info_read(session_->multi, &count))
    Transfer::of(message->easy_handle).end_attempt(message->data.result);
  for (auto current = running_.begin(); current != running_.end();) {
    (*current)->check_for_stall();
    if (!(*current)->ended()) {
      ++current;
      continue;
    }
    const std::unique_ptr<Transfer> transfer = std::move(*current);
    current = running_.erase(current);
    transfer->report();
  }
}

void HttpClient::wake() const { curl().multi_wakeup(session_->multi); }

std::string HttpClient::retry_note() const {
  for (const auto& transfer : running_) {
    if (std::string note = transfer->note(); !note.empty()) return ", " + note;
  }
  return {};
}

}  // namespace stoker::daemon
