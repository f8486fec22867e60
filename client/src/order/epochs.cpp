#include "client/src/order/epochs.hpp"

#include <stoker/errors.hpp>

namespace stoker::client {

const Cursor& Epochs::cursor() {
  // A commit only stores a number, so that it needs no lock. It takes effect here.
  if (committed_ == offers_) {
    cursor_ = offered_;
    moved_ = true;
  }
  return cursor_;
}

bool Epochs::moved() {
  cursor();
  return moved_;
}

Cursor Epochs::upcoming() { return moved() ? epoch_start(cursor_, cursor_.epoch + 1) : cursor_; }

void Epochs::seek(const Cursor& cursor) {
  before_seek(cursor);
  ++offers_;
  offered_ = cursor_ = cursor;
  moved_ = in_pass_ = false;
  pass_.reset();
}

void Epochs::set_epoch(std::uint64_t epoch) {
  if (moved() || epoch != cursor_.epoch) seek(epoch_start(cursor_, epoch));
}

void Epochs::seek_step(std::uint64_t step) { seek(after_steps(cursor(), step)); }

void Epochs::begin(const std::shared_ptr<Pass>& pass) {
  seek(upcoming());
  pass_ = pass;
  in_pass_ = true;
}

void Epochs::check(const std::shared_ptr<Pass>& pass) const {
  if (pass_.lock() != pass) throw Error(kPassIsOver);
}

void Epochs::record_offer(Pass& pass, Cursor after) {
  cursor();
  pass.offer = ++offers_;
  offered_ = std::move(after);
}

void Epochs::commit(const Pass& pass) {
  if (pass.offer == offers_) committed_ = pass.offer;
}

void Epochs::finish(Pass& pass) {
  pass.ended = true;
  seek(epoch_start(offered_, offered_.epoch + 1));
}

}  // namespace stoker::client
