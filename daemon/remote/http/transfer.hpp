#pragma once

#include <exception>

#include "daemon/remote/http/authenticator.hpp"
#include "daemon/remote/http/curl.hpp"
#include "daemon/remote/http/http_client.hpp"
#include "daemon/remote/http/route.hpp"
#include "daemon/remote/reply.hpp"

namespace stoker::daemon {

/// Runs the attempts of one request until it has an outcome.
class Transfer {
 public:
  Transfer(Get get, HttpSession& session);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { drop_attempt(); }

  /// Returns the transfer that a libcurl handle belongs to.
  static Transfer& of(CURL* easy);

  void start_if_due();
  void check_for_stall();
  void end_attempt(CURLcode result);

  [[nodiscard]] bool ended() const { return ended_; }
  /// Says why the request is being retried or has to wait. The result is empty if neither is so.
  [[nodiscard]] std::string note() const;
  /// Calls `done`, or throws what `take` threw.
  void report();

 private:
  struct Attempt {
    CURL* easy = nullptr;
    curl_slist* headers = nullptr;
    ReplyHead head;
    bool accepted = false;                ///< Whether the reply is known to hold the requested bytes.
    bool other_replica = false;           ///< Whether the reply has another tag than the wanted one.
    std::uint64_t from = 0;               ///< The offset of the first requested byte.
    std::uint64_t position = 0;           ///< The offset in the object of the reply's next byte.
    std::string error_body;               ///< The body of an error reply.
    std::uint64_t bytes_since_alive = 0;  ///< The bytes received since `last_alive`.
    common::Seconds last_alive{};         ///< The time of the last sign of life.
  };

  /// These return whether the next attempt must wait, and may end the request.
  bool waits_for_quota();
  bool waits_for_keys();
  void start_attempt();
  template <class Value>
  void set(CURLoption option, Value value);
  void set_certificates();
  void set_credentials();
  void drop_attempt();

  static std::size_t on_header(char* data, std::size_t size, std::size_t count, void* transfer);
  static std::size_t on_body(char* data, std::size_t size, std::size_t count, void* transfer);
  /// These return whether to go on reading the reply.
  bool receive(std::string_view bytes);
  bool accept();
  bool accept_tag();

  void handle_failure(CURLcode result, const std::string& reason);
  void handle_refusal();
  void note_quota();
  [[nodiscard]] std::string quota_name() const;
  void retry(std::string reason);
  void fail(std::string_view why);
  [[nodiscard]] common::Seconds stall_limit() const;

  Get get_;
  HttpSession& session_;
  Attempt attempt_;
  Route route_;
  Authenticator authenticator_;
  int failures_ = 0;           ///< The failed attempts since the last progress.
  int other_tags_ = 0;         ///< The replies with another tag since the last one that was accepted.
  common::Seconds due_{};      ///< The time at which the next attempt may start.
  std::string waiting_for_;    ///< Says what keeps the next attempt from starting, if anything does.
  common::Seconds last_turn_;  ///< The time of the last call of start_if_due().
  common::Seconds waited_for_quota_{};  ///< The time spent on rate limits since the last progress.
  common::Seconds progressed_;          ///< The time of the last progress.
  std::uint64_t furthest_ = 0;          ///< The position at the time of the last progress.
  std::uint64_t next_;                  ///< The offset of the first byte that has not been delivered.
  std::string last_error_;
  Outcome outcome_;
  std::exception_ptr thrown_;  ///< An exception from a callback, which must not pass through libcurl.
  bool ended_ = false;
};

}  // namespace stoker::daemon
