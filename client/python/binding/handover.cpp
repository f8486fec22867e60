#include "client/python/binding/handover.hpp"

#include <algorithm>
#include <vector>

#include "client/python/binding/signals.hpp"
#include "client/src/queue/connection.hpp"
#include "common/ring/futex.hpp"

namespace stoker::client {
namespace {

/// A recursive lock that threads get in the order in which they asked, so that one which waits for batches
/// cannot keep the others out. It is free in a forked child. The GIL guards its members.
class LoaderLock {
 public:
  nb::object call(nb::handle function, nb::handle arguments) {
    if (python_is_exiting()) return call_python(function, arguments);
    return defer_signals([&] {
      // A handler runs while this thread is out of the line, since it may wait for another thread.
      for (;; run_signal_handlers()) {
        if (const Holder holder(*this); holder.wait()) return call_python(function, arguments);
      }
    });
  }

 private:
  /// One entry in the line.
  class Holder {
   public:
    explicit Holder(LoaderLock& lock) : lock_(lock) {
      if (std::exchange(lock.process_, process_) != process_) lock.line_.clear();
      lock.line_.push_back(thread_);
    }
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder() {
      std::vector<unsigned long>& line = lock_.line_;
      if (lock_.process_ != process_) return;
      // The thread's last entry is this one, and its first keeps its position for an outer call.
      line.erase(std::find(line.rbegin(), line.rend(), thread_).base() - 1);
      if (!line.empty() && line.front() != thread_) common::futex_notify(lock_.bell_);
    }

    /// Returns false if a signal comes before the lock does.
    [[nodiscard]] bool wait() const {
      while (lock_.line_.front() != thread_) {
        if (signal_is_deferred()) return false;
        const std::uint32_t bell = lock_.bell_;
        without_gil([&] { common::futex_wait(lock_.bell_, bell, kSlice); });
      }
      return true;
    }

   private:
    LoaderLock& lock_;
    unsigned process_ = fork_count();
    unsigned long thread_ = PyThread_get_thread_ident();
  };

  unsigned process_ = 0;
  std::vector<unsigned long> line_;  ///< The thread that has the lock comes first.
  std::atomic<std::uint32_t> bell_ = 0;
};

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// BatchIterator.__next__. From the last look at the signals until it returns, no Python code runs and the
/// GIL is kept. So to every thread and handler, the batch is handed over and the position moves at one
/// instant.
nb::object next_batch(nb::handle iterator) {
  static const nb::handle kLock = interned("_stoker_lock");
  static const nb::handle kMakeOffer = interned("_make_offer");
  static const nb::handle kOffer = interned("_offer");
  for (;;) {
    interrupted_safely();  // Forgets an earlier interrupt.
    const nb::object lock = nb::getattr(iterator, kLock);
    const nb::object offer = nb::cast<LoaderLock&>(lock).call(nb::getattr(iterator, kMakeOffer), {});
    check_signals();
    // A handler or another thread may have taken the offer.
    if (offer.is_none() || !offer.is(nb::getattr(iterator, kOffer))) continue;
    nb::setattr(iterator, kOffer, nb::none());
    if (PyExceptionInstance_Check(offer.ptr())) {
      PyErr_SetObject(offer.type().ptr(), offer.ptr());
      throw nb::python_error();
    }
    const auto pair = nb::borrow<nb::tuple>(offer);
    call_python(pair[1]);
    return pair[0];
  }
}

}  // namespace

void bind_handover(nb::module_& module) {
  nb::class_<LoaderLock>(module, "LoaderLock")
      .def(nb::init())
      .def("call", [](LoaderLock& self, const nb::callable& function,
                      const nb::args& arguments) { return self.call(function, arguments); })
      .def("__reduce__", [](nb::handle self) { return nb::make_tuple(self.type(), nb::tuple()); });
  module.attr("next_batch") = nb::steal(PyInstanceMethod_New(nb::cpp_function(next_batch).ptr()));
  module.def("run_signal_handlers", run_signal_handlers);
  module.def("call_interruptibly", [](const nb::callable& function, const nb::args& arguments) {
    return call_interruptibly(function, arguments);
  });
  module.def("interrupted_safely", interrupted_safely);
}

}  // namespace stoker::client
