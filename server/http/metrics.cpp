#include "server/http/metrics.hpp"

#include <format>

#include "server/base/escape.hpp"
#include "server/base/version.hpp"

namespace holdfast {
namespace {

double to_seconds(std::chrono::duration<double> duration) { return duration.count(); }

class MetricsWriter {
 public:
  std::string take_text() { return std::move(text_); }

  void begin_family(std::string_view name, std::string_view type, std::string_view help) {
    family_name_ = name;
    text_ += std::format("# HELP holdfast_{0} {1}\n# TYPE holdfast_{0} {2}\n", name, help, type);
  }
  // `suffix` follows the family's name, and includes the labels.
  void write_sample(std::string_view suffix, auto value) {
    text_ += std::format("holdfast_{}{} {}\n", family_name_, suffix, value);
  }

  // Writes only the buckets from `min_bound` to `max_bound`, since each is a series to store.
  template <typename Unit>
  void write_histogram(std::string_view name, const Histogram<Unit>& histogram,
                       std::chrono::microseconds min_bound, std::chrono::seconds max_bound,
                       std::string_view help) {
    begin_family(name, "histogram", help);
    std::uint64_t count = 0;
    for (std::size_t bucket = 0; bucket + 1 < histogram.bucket_count; ++bucket) {
      count += histogram.buckets[bucket];
      const Unit bound{std::int64_t{1} << bucket};
      if (bound < min_bound || bound > max_bound) continue;
      write_sample(std::format("_bucket{{le=\"{}\"}}", to_seconds(bound)), count);
    }
    count += histogram.buckets.back();
    write_sample("_bucket{le=\"+Inf\"}", count);
    write_sample("_sum", to_seconds(histogram.sum));
    write_sample("_count", count);
  }

 private:
  std::string text_;
  std::string_view family_name_;
};

void write_statistics(MetricsWriter& writer, StatisticsSnapshot& snapshot) {
  for (const Statistic& statistic : get_statistics()) {
    const std::string_view name = statistic.metric_name;
    if (name.empty() || (statistic.is_metric_only_if_active && snapshot.role != Role::active)) {
      continue;
    }
    const StatisticValue value = statistic.read(snapshot);
    if (std::holds_alternative<std::monostate>(value)) continue;
    writer.begin_family(name, name.ends_with("_total") ? "counter" : "gauge",
                        statistic.metric_help);
    if (const auto* duration = std::get_if<Duration>(&value)) {
      writer.write_sample("", to_seconds(*duration));
    } else if (const auto* is_set = std::get_if<bool>(&value)) {
      writer.write_sample("", *is_set ? 1 : 0);
    } else {
      writer.write_sample("", std::get<std::uint64_t>(value));
    }
  }
}

void write_labelled_families(MetricsWriter& writer, const StatisticsSnapshot& snapshot) {
  writer.begin_family("build_info", "gauge", "Always 1, with the version as a label.");
  writer.write_sample(std::format("{{version=\"{}\"}}", version), 1);
  writer.begin_family("role", "gauge",
                      "1 for this node's current role. A single server is active.");
  for (const Role role : {Role::active, Role::standby, Role::unavailable}) {
    writer.write_sample(std::format("{{role=\"{}\"}}", get_role_name(role)),
                        role == snapshot.role ? 1 : 0);
  }
  writer.begin_family("commands_total", "counter", "Calls of each command that has been used.");
  for (const Command& command : snapshot.server.commands.commands()) {
    const std::uint64_t calls = snapshot.sum_command(command).calls;
    if (calls > 0) writer.write_sample(std::format("{{command=\"{}\"}}", command.name), calls);
  }
  writer.begin_family("errors_total", "counter", "Error replies, by prefix.");
  for (std::size_t i = 0; i < error_prefix_names.size(); ++i) {
    writer.write_sample(std::format("{{code=\"{}\"}}", error_prefix_names[i]),
                        snapshot.sum_errors(i));
  }
}

void write_user_families(MetricsWriter& writer, const StatisticsSnapshot& snapshot) {
  const std::vector<const UserAccount*> accounts = snapshot.server.store.accounts().list_accounts();
  if (accounts.empty()) return;
  for (const UserStatistic& statistic : get_user_statistics()) {
    const std::string_view name = statistic.metric_name;
    writer.begin_family(name, name.ends_with("_total") ? "counter" : "gauge",
                        statistic.metric_help);
    for (const UserAccount* account : accounts) {
      const std::optional<std::uint64_t> value = statistic.read(*account);
      // Printable ASCII has the same escapes in C++ and in a label's value.
      if (value)
        writer.write_sample(std::format("{{user={:?}}}", escape_bytes(account->name, {})), *value);
    }
  }
}

void write_histograms(MetricsWriter& writer, StatisticsSnapshot& snapshot) {
  using namespace std::chrono_literals;
  if (snapshot.role == Role::active) {
    const StoreTotals& totals = snapshot.get_store_totals();
    writer.write_histogram("wait_seconds", snapshot.server.wait_times.get_snapshot(), 1ms, 1h,
                           "Time that a request spent in a wait queue, whatever the outcome.");
    writer.write_histogram("hold_seconds", totals.hold_times, 1ms, 24h,
                           "Time from a lease's grant to its end.");
    writer.write_histogram("timer_lag_seconds", totals.timer_lags, 1ms, 10s,
                           "Time from a lease's expiry until it was removed.");
  }
  if (const Log* log = snapshot.server.store.log()) {
    writer.write_histogram("sync_seconds", log->sync_times().get_snapshot(), 50us, 20s,
                           "Duration of each sync of the journal, or each write to etcd.");
  }
}

}  // namespace

std::string format_metrics(StatisticsSnapshot& snapshot) {
  MetricsWriter writer;
  write_statistics(writer, snapshot);
  write_labelled_families(writer, snapshot);
  write_user_families(writer, snapshot);
  write_histograms(writer, snapshot);
  return writer.take_text();
}

}  // namespace holdfast
