#pragma once

#include <exception>

#include "daemon/remote/curl.hpp"
#include "daemon/remote/http_client.hpp"
#include "daemon/remote/reply.hpp"

namespace stoker::daemon {

/// One request's attempts, from the first to an outcome.
class Transfer {
 public:
  Transfer(Get get, HttpSession& session);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { drop_attempt(); }

  /// The one whose attempt this is.
  static Transfer& of(CURL* easy);

  void start_if_due();
  void check_for_stall();
  void end_attempt(CURLcode result);

  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] const std::string& last_fault() const { return last_fault_; }
  /// Calls `done`, or throws what `take` threw.
  void report();

 private:
  struct Attempt {
    CURL* easy = nullptr;
    curl_slist* headers = nullptr;
    ReplyHead head;
    bool accepted = false;       ///< The reply is known to hold the bytes that were asked for.
    std::uint64_t from = 0;      ///< The first byte that was asked for.
    std::uint64_t position = 0;  ///< In the object, of the reply's next byte.
    std::string refusal;         ///< The body of a reply that is no success.
    std::uint64_t unmarked = 0;  ///< Bytes since the last sign of life,
    common::Seconds marked{};    ///< which was then.
  };

  template <class Value>
  void set(CURLoption option, Value value);
  void set_certificates();
  void set_credentials();
  void drop_attempt();

  static std::size_t on_header(char* data, std::size_t size, std::size_t count, void* transfer);
  static std::size_t on_body(char* data, std::size_t size, std::size_t count, void* transfer);
  /// These return whether the reply is worth reading on.
  bool receive(std::string_view bytes);
  bool accept();

  void follow(const std::string& location);
  void retry(std::string fault);
  void fail(std::string_view why);
  [[nodiscard]] common::Seconds stall_limit() const;

  Get get_;
  HttpSession& session_;
  Attempt attempt_;
  std::string url_;        ///< Of this attempt or the next.
  bool shortcut_ = false;  ///< The URL is from another request's redirect, and may have expired.
  int redirects_ = 0;
  int failures_ = 0;  ///< Since the last progress.
  common::Seconds due_{};
  common::Seconds progressed_;
  std::uint64_t furthest_ = 0;  ///< The position at that time.
  std::uint64_t next_;          ///< The first byte that has not been taken.
  std::string last_fault_;
  Outcome outcome_;
  std::exception_ptr thrown_;  ///< It must not pass through libcurl.
  bool ended_ = false;
};

}  // namespace stoker::daemon
