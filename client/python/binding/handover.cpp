#include "client/python/binding/handover.hpp"

#include <algorithm>
#include <vector>

#include "client/python/binding/errors.hpp"
#include "client/python/binding/passes.hpp"
#include "client/python/binding/signals.hpp"
#include "client/src/queue/connection.hpp"
#include "client/src/queue/process_id.hpp"
#include "common/ring/futex.hpp"

namespace stoker::client {
namespace {

/// A recursive lock that threads get in the order in which they asked, so that one which waits for batches
/// cannot keep the others out. It is free in a forked child. The GIL guards its members.
class LoaderLock {
 public:
  /// Waits for the lock, and calls `action` with the signal handlers deferred.
  template <class Action>
  nb::object run(const Action& action) {
    if (python_is_exiting()) return action();
    return defer_signals([&] {
      // A handler runs while this thread is not among the waiters, since it may wait for another thread.
      for (;; run_signal_handlers()) {
        if (const Holder holder(*this); holder.wait()) return action();
      }
    });
  }

  [[nodiscard]] bool is_free() const { return waiters_.empty(); }

  /// Calls `action` under the lock, which must be free. It defers no handler.
  template <class Action>
  nb::object run_at_once(const Action& action) {
    const Holder holder(*this);
    return action();
  }

 private:
  /// Keeps this thread among the waiters for a scope.
  class Holder {
   public:
    explicit Holder(LoaderLock& lock) : lock_(lock) {
      if (std::exchange(lock.process_, process_) != process_) lock.waiters_.clear();
      lock.waiters_.push_back(thread_);
    }
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder() {
      std::vector<unsigned long>& waiters = lock_.waiters_;
      if (lock_.process_ != process_) return;
      // The thread's last entry is this one, and its first keeps its position for an outer call.
      waiters.erase(std::find(waiters.rbegin(), waiters.rend(), thread_).base() - 1);
      if (!waiters.empty() && waiters.front() != thread_) common::futex_notify(lock_.futex_);
    }

    /// Returns false if a signal comes before the lock does.
    [[nodiscard]] bool wait() const {
      while (lock_.waiters_.front() != thread_) {
        if (signal_is_deferred()) return false;
        const std::uint32_t futex_value = lock_.futex_;
        without_gil([&] { common::futex_wait(lock_.futex_, futex_value, kSlice); });
      }
      return true;
    }

   private:
    LoaderLock& lock_;
    int process_ = process_id();
    unsigned long thread_ = PyThread_get_thread_ident();
  };

  int process_ = 0;
  std::vector<unsigned long> waiters_;  ///< The thread that has the lock comes first.
  std::atomic<std::uint32_t> futex_ = 0;
};

/// The names of a BatchIterator's attributes.
struct IteratorNames {
  nb::handle lock = interned("_stoker_lock");
  nb::handle prepare = interned("_prepare");
  nb::handle check = interned("_check");
  nb::handle offer = interned("_offer");
  nb::handle busy = interned("_busy");
  nb::handle broken = interned("_broken");
};

const IteratorNames& iterator_names() {
  static const IteratorNames names;
  return names;
}

/// Calls `prepare`, and returns its offer or its Exception. Returns None if the batch is not ready.
nb::object prepare_offer(nb::handle iterator, nb::handle prepare) {
  try {
    return call_python(prepare);
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_Exception)) return nb::borrow(error.value());
    if (error.matches(from_errors_module("StillWaiting"))) return nb::none();
    // An interrupt that came in the user's code may have ended a generator for good.
    if (!interrupted_safely() && !nb::isinstance<NativeOffers>(prepare))
      nb::setattr(iterator, iterator_names().broken, Py_True);
    throw;
  }
}

/// Returns the iterator's offer, which it makes if there is none. The caller must hold the lock.
nb::object make_offer(nb::handle iterator, nb::handle prepare) {
  const IteratorNames& names = iterator_names();
  if (nb::getattr(iterator, names.busy).is(Py_True))
    throw Error("a signal handler cannot read from the loader in the middle of this call to it");
  if (nb::getattr(iterator, names.broken).is(Py_True)) {
    throw Error(
        "this pass cannot go on, since an interrupt has ended its sampler or iterable. To resume at "
        "the same batch, call loader.load_state_dict(loader.state_dict()) and iterate again.");
  }
  nb::object offer = nb::getattr(iterator, names.offer);
  if (nb::isinstance<nb::tuple>(offer)) call_python(nb::getattr(iterator, names.check));
  if (!offer.is_none()) return offer;
  nb::setattr(iterator, names.busy, Py_True);
  try {
    offer = prepare_offer(iterator, prepare);
  } catch (const nb::python_error&) {
    nb::setattr(iterator, names.busy, Py_False);
    throw;
  }
  nb::setattr(iterator, names.busy, Py_False);
  nb::setattr(iterator, names.offer, offer);
  return offer;
}

/// Calls make_offer under the iterator's lock.
nb::object make_offer_locked(nb::handle iterator) {
  const IteratorNames& names = iterator_names();
  const nb::object lock_object = nb::getattr(iterator, names.lock);
  auto& lock = nb::cast<LoaderLock&>(lock_object);
  // Deferring the handlers takes several system calls, and is needed only where Python code could run.
  if (lock.is_free() && nb::getattr(iterator, names.offer).is_none()) {
    const nb::object prepare = nb::getattr(iterator, names.prepare);
    if (nb::isinstance<NativeOffers>(prepare))
      return lock.run_at_once([&] { return make_offer(iterator, prepare); });
  }
  return lock.run([&] { return make_offer(iterator, nb::getattr(iterator, names.prepare)); });
}

/// BatchIterator.__next__. From the last look at the signals until it returns, no Python code runs and the
/// GIL is kept. So to every thread and handler, the batch is handed over and the position moves at one
/// instant.
nb::object next_batch(nb::handle iterator) {
  const IteratorNames& names = iterator_names();
  for (;;) {
    interrupted_safely();  // Forgets an earlier interrupt.
    const nb::object offer = make_offer_locked(iterator);
    check_signals();
    // A handler or another thread may have taken the offer.
    if (offer.is_none() || !offer.is(nb::getattr(iterator, names.offer))) continue;
    nb::setattr(iterator, names.offer, nb::none());
    if (PyExceptionInstance_Check(offer.ptr())) raise_again(offer);
    const auto pair = nb::borrow<nb::tuple>(offer);
    call_python(pair[1]);
    return pair[0];
  }
}

}  // namespace

void bind_handover(nb::module_& module) {
  nb::class_<LoaderLock>(module, "LoaderLock")
      .def(nb::init())
      .def("call",
           [](LoaderLock& self, const nb::callable& function, const nb::args& arguments) {
             return self.run([&] { return call_python(function, arguments); });
           })
      .def("__reduce__", [](nb::handle self) { return nb::make_tuple(self.type(), nb::tuple()); });
  module.attr("next_batch") = nb::steal(PyInstanceMethod_New(nb::cpp_function(next_batch).ptr()));
  module.def("run_signal_handlers", run_signal_handlers);
  module.def("call_interruptibly", [](const nb::callable& function, const nb::args& arguments) {
    return call_interruptibly(function, arguments);
  });
}

}  // namespace stoker::client
