#include "server/net/core/connection.hpp"

#include "server/net/core/worker.hpp"

namespace holdfast {
namespace {

// Calls `work`, and closes `client` if one of its buffers cannot grow.
template <typename Work>
void close_on_allocation_failure(Client& client, Work work) {
  try {
    work();
  } catch (const BufferAllocationError&) {
    client.close_after_allocation_failure();
  }
}

}  // namespace

Connection::Connection(Worker& worker, std::unique_ptr<Transport> transport, ClientId id,
                       std::string address)
    : worker_(worker),
      transport_(std::move(transport)),
      client_(worker.executor(), worker.request_batch(), id, std::move(address)),
      timer_(worker.loop().make_timer()) {}

void Connection::start() {
  transport_->start(*this);
  process_requests();
}

void Connection::take_turn(const Turn& turn) {
  if (turn.is_scheduled) is_turn_scheduled_ = false;
  if (is_open_) {
    close_on_allocation_failure(client_, [&] { worker_.scheduler().charge(client_.run(turn)); });
  }
  join_batch();
}

void Connection::deliver(const Notification& notification) {
  close_on_allocation_failure(client_, [&] { client_.deliver(notification); });
  join_batch();
}

std::size_t Connection::deliver(const Delivery& delivery) {
  join_batch();
  std::size_t byte_count = 0;
  close_on_allocation_failure(client_, [&] { byte_count = client_.deliver(delivery); });
  return byte_count;
}

void Connection::disconnect() {
  close_on_allocation_failure(client_, [&] { client_.disconnect(); });
  join_batch();
}

void Connection::join_batch() {
  if (!std::exchange(is_in_batch_, true)) worker_.add_to_batch(shared_from_this());
}

void Connection::send_replies() {
  is_in_batch_ = false;
  if (!is_open_) return;
  client_.seal();
  start_write();
}

void Connection::start_pending_io() {
  if (!is_open_ || is_in_batch_) return;
  if (client_.is_finished()) return close();

  start_write();
  if (client_.required_lsn() != 0 && !std::exchange(is_waiting_for_commit_, true)) {
    worker_.wait_for_commit(shared_from_this(), client_.required_lsn());
  }
  if (client_.is_output_drained() && !std::exchange(is_shut_down_, true)) {
    transport_->shutdown();
    start_write();
  }
  if (client_.is_runnable()) schedule_processing();
  if (!is_reading_ && client_.can_accept_input()) {
    is_reading_ = true;
    transport_->async_read(*this);
  }
  // A timer that fires early costs only one extra Client::run(), so it is never postponed.
  if (const Instant deadline = client_.get_deadline(); deadline < timer_deadline_) {
    timer_deadline_ = deadline;
    timer_->set(deadline, Task::bind<&Connection::on_timer>(shared_from_this()));
  }
}

void Connection::start_write() {
  // This also releases committed replies, which must happen even while a write is in progress.
  std::string_view bytes;
  close_on_allocation_failure(client_, [&] { bytes = client_.get_output(); });
  if (!is_writing_ && is_open_) is_writing_ = transport_->async_write(*this, bytes);
}

void Connection::on_read_complete() {
  is_reading_ = false;
  join_batch();
  worker_.add_ready_connection(*this);
}

void Connection::on_write_complete(std::size_t byte_count) {
  is_writing_ = false;
  if (byte_count > 0) client_.consume_output(byte_count);
  start_pending_io();
}

void Connection::schedule_processing() {
  if (const std::optional<TurnRequest>& turn = client_.awaited_turn()) {
    if (!std::exchange(is_turn_scheduled_, true)) worker_.schedule_turn(shared_from_this(), *turn);
    return;
  }
  if (std::exchange(is_processing_scheduled_, true)) return;
  worker_.loop().post(Task::bind<&Connection::on_scheduled_processing>(shared_from_this()));
}

void Connection::on_scheduled_processing() {
  is_processing_scheduled_ = false;
  process_requests();
}

void Connection::on_commit() {
  is_waiting_for_commit_ = false;
  process_requests();
}

void Connection::on_timer() {
  timer_deadline_ = no_deadline;
  process_requests();
}

void Connection::close() {
  if (!std::exchange(is_open_, false)) return;
  client_.close();
  // The client count must drop before the peer can observe the close and reconnect.
  worker_.remove_connection(client_.id());
  transport_->close();
  timer_->cancel();
}

}  // namespace holdfast
