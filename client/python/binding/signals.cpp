#include "client/python/binding/signals.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <csignal>
#include <ctime>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "client/src/queue/process_id.hpp"
#include "common/clock.hpp"

namespace stoker::client {
namespace {

constexpr std::chrono::seconds kLongestDeferral(5);
constexpr std::chrono::seconds kDeferralUntilRepeat(1);

/// Sends a signal to this thread again after kLongestDeferral, which also ends a blocking system call.
class Reminder {
 public:
  explicit Reminder(int signal) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = signal;
    event._sigev_un._tid = ::gettid();
    timer_t timer{};
    if (::timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return;
    const itimerspec once{.it_interval = {}, .it_value = {.tv_sec = kLongestDeferral.count(), .tv_nsec = 0}};
    ::timer_settime(timer, 0, &once, nullptr);
    timer_ = timer;
  }
  Reminder(const Reminder&) = delete;
  Reminder& operator=(const Reminder&) = delete;
  ~Reminder() {
    // A forked child has none of its parent's timers.
    if (timer_ && ::getpid() == process_) ::timer_delete(*timer_);
  }

 private:
  pid_t process_ = ::getpid();
  std::optional<timer_t> timer_;
};

struct DeferredSignal {
  int number;
  nb::object handler;
  common::Clock::time_point since;
  std::unique_ptr<Reminder> reminder;
};

void on_signal(nb::object handler, int number, nb::handle frame);

/// What one process knows of its signals. Only its main thread changes it.
struct Signals {
  int process = process_id();
  nb::object get_handler = nb::module_::import_("_signal").attr("getsignal");
  nb::object set_handler = nb::module_::import_("_signal").attr("signal");
  nb::object partial = nb::module_::import_("functools").attr("partial");
  nb::object defer = nb::cpp_function(on_signal, nb::arg(), nb::arg(), nb::arg().none());
  unsigned long main_thread = nb::cast<unsigned long>(
      call_python(nb::module_::import_("threading").attr("main_thread")).attr("ident"));
  /// What Python has the kernel do for a signal that has a handler.
  std::optional<struct sigaction> pythons_action;
  /// The signals that had a handler at the last look at all of them, and those that often get one.
  std::bitset<NSIG> likely;
  common::Clock::time_point next_full_look;
  bool deferring = false;
  std::vector<DeferredSignal> deferred;
};

/// It is never freed, so nothing touches its objects after Python has gone. A forked child starts afresh.
Signals& signals() {
  static Signals* current = nullptr;
  if (current == nullptr || current->process != process_id()) current = new Signals();
  return *current;
}

/// Returns null on any other thread, and once Python no longer runs handlers.
Signals* signals_of_main_thread() {
  if (python_is_exiting()) return nullptr;
  Signals& all = signals();
  return PyThread_get_thread_ident() == all.main_thread ? &all : nullptr;
}

/// Sets whether handlers are deferred, for a scope.
class Deferring {
 public:
  Deferring(Signals& all, bool value) : all_(all), before_(std::exchange(all.deferring, value)) {}
  Deferring(const Deferring&) = delete;
  Deferring& operator=(const Deferring&) = delete;
  ~Deferring() { all_.deferring = before_; }

 private:
  Signals& all_;
  bool before_;
};

/// Replaces `handler` while a loader is at work.
void on_signal(nb::object handler, int number, nb::handle frame) {
  Signals& all = signals();
  if (all.deferring) {
    const common::Clock::time_point now = common::Clock::now();
    const auto earlier = std::ranges::find(all.deferred, number, &DeferredSignal::number);
    if (earlier == all.deferred.end()) {
      all.deferred.push_back({number, std::move(handler), now, std::make_unique<Reminder>(number)});
      return;
    }
    if (now - earlier->since < kDeferralUntilRepeat) return;
    all.deferred.erase(earlier);
  }
  const Deferring no_longer(all, false);
  handler(number, frame);
}

/// If a handler throws, Python runs the others at its next chance.
void run_deferred_handlers(Signals& all) {
  while (!all.deferred.empty()) {
    const int number = all.deferred.front().number;
    const nb::object handler = all.deferred.front().handler;
    all.deferred.erase(all.deferred.begin());
    try {
      auto* frame = reinterpret_cast<PyObject*>(PyEval_GetFrame());
      handler(number, frame != nullptr ? nb::borrow(frame) : nb::none());
    } catch (const nb::python_error&) {
      for (const DeferredSignal& each : std::exchange(all.deferred, {})) PyErr_SetInterruptEx(each.number);
      throw;
    }
  }
}

nb::object python_handler(const Signals& all, int number) {
  return nb::steal(PyObject_CallOneArg(all.get_handler.ptr(), nb::int_(number).ptr()));
}

/// Changes what Python calls, and leaves what the kernel calls: a library may have put its own there.
/// Python first runs the handlers that are due, so this may throw, and then nothing has changed.
void set_python_handler(Signals& all, int number, nb::handle handler) {
  struct sigaction before {};
  ::sigaction(number, nullptr, &before);
  all.set_handler(number, handler);
  if (!all.pythons_action) ::sigaction(number, nullptr, &all.pythons_action.emplace());
  if (before.sa_handler != all.pythons_action->sa_handler || before.sa_flags != all.pythons_action->sa_flags)
    ::sigaction(number, &before, nullptr);
}

struct ReplacedHandler {
  int number;
  nb::object original;
  nb::object replacement;
};

void replace_handlers(Signals& all, std::vector<ReplacedHandler>& replaced) {
  // Asking Python about all 64 signals would take a good part of a small batch's time.
  constexpr std::array kUsual{SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGUSR1, SIGUSR2};
  if (const common::Clock::time_point now = common::Clock::now(); now >= all.next_full_look) {
    all.next_full_look = now + std::chrono::milliseconds(1);
    all.likely.set();
  }
  for (const int number : kUsual) all.likely.set(static_cast<std::size_t>(number));
  for (int number = 1; number < NSIG; ++number) {
    if (!all.likely[static_cast<std::size_t>(number)]) continue;
    nb::object handler = python_handler(all, number);
    if (PyCallable_Check(handler.ptr()) == 0) {
      all.likely.reset(static_cast<std::size_t>(number));
      continue;
    }
    nb::object replacement = all.partial(all.defer, handler);
    replaced.push_back({number, std::move(handler), std::move(replacement)});
    set_python_handler(all, number, replaced.back().replacement);
  }
}

/// A handler that was installed in the meantime stays.
void restore_handlers(Signals& all, std::vector<ReplacedHandler>& replaced) {
  for (; !replaced.empty(); replaced.pop_back()) {
    const ReplacedHandler& each = replaced.back();
    if (python_handler(all, each.number).is(each.replacement))
      set_python_handler(all, each.number, each.original);
  }
}

thread_local bool safely_interrupted = false;

}  // namespace

nb::object defer_signals(const std::function<nb::object()>& action) {
  Signals* all = signals_of_main_thread();
  if (all == nullptr || all->deferring) return action();

  // Every step is taken even if an earlier one has thrown. As in Python, the last exception wins.
  std::exception_ptr error;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
  };
  std::vector<ReplacedHandler> replaced;
  nb::object result;
  attempt([&] {
    replace_handlers(*all, replaced);
    const Deferring deferring(*all, true);
    result = action();
  });
  while (!replaced.empty()) attempt([&] { restore_handlers(*all, replaced); });
  attempt([&] { run_deferred_handlers(*all); });
  if (error) std::rethrow_exception(error);
  return result;
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

bool signal_is_deferred() {
  check_signals();
  const Signals* all = signals_of_main_thread();
  return all != nullptr && !all->deferred.empty();
}

void run_signal_handlers() {
  if (signals_of_main_thread() != nullptr) call_interruptibly({}, {});
}

nb::object call_interruptibly(nb::handle function, nb::handle arguments) {
  try {
    std::optional<Deferring> no_longer;
    if (Signals* all = signals_of_main_thread()) {
      no_longer.emplace(*all, false);
      run_deferred_handlers(*all);
      check_signals();
    }
    return function ? call_python(function, arguments) : nb::none();
  } catch (const nb::python_error&) {
    safely_interrupted = true;
    throw;
  }
}

bool interrupted_safely() { return std::exchange(safely_interrupted, false); }

}  // namespace stoker::client
