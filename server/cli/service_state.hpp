#pragma once

// Reports the server's state to the service manager that NOTIFY_SOCKET names, if any. A report can
// block, so none is made on a thread while it serves clients.
namespace holdfast {

void report_ready();
// report_ready() must follow, whether or not the reload succeeds.
void report_reloading();
void report_stopping();

bool has_reported_ready();

}  // namespace holdfast
