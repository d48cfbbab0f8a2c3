#include "server/persistence/journal_threads.hpp"

#include <pthread.h>

#include "server/base/logging.hpp"

namespace holdfast {
namespace {

// Writes have a thread of their own, so that the crash marker's ring drains during a slow sync.
void run_write_loop(const std::stop_token& stop, Journal& journal) {
  ::pthread_setname_np(::pthread_self(), "holdfast-write");
  while (journal.wait_for_due_write(stop)) journal.write_frames();
}

void run_sync_loop(const std::stop_token& stop, Journal& journal) {
  ::pthread_setname_np(::pthread_self(), "holdfast-sync");
  while (journal.wait_for_pending_sync(stop)) journal.sync();
}

void run_maintenance_loop(const std::stop_token& stop, DurableStore& durable_store) {
  ::pthread_setname_np(::pthread_self(), "holdfast-maint");
  Journal& journal = durable_store.journal();
  bool had_free_space = true;
  while (!stop.stop_requested()) {
    if (durable_store.run_maintenance_step()) {
      // Unlike yielding, sleeping guarantees that a worker on the same core can run.
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    } else {
      journal.wait_for_growth(stop, Duration{250});
    }
    if (journal.has_free_space() == had_free_space) continue;
    had_free_space = !had_free_space;
    if (had_free_space) {
      logging::info("the journal has free space again; granting new leases");
    } else {
      logging::warn("{}; rejecting new leases until space is freed", journal.describe_shortage());
    }
  }
}

}  // namespace

JournalThreads::JournalThreads(DurableStore& durable_store)
    : write_thread_(run_write_loop, std::ref(durable_store.journal())),
      sync_thread_(run_sync_loop, std::ref(durable_store.journal())),
      maintenance_thread_(run_maintenance_loop, std::ref(durable_store)) {}

}  // namespace holdfast
