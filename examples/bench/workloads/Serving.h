#pragma once

#include "Harness.h"
#include "Row.h"
#include "peers/CeriaServer.h"

#include <functional>
#include <list>
#include <vector>

namespace bench {

/// Times differ by about this much from run to run, so a deadline that costs less costs nothing measurable.
inline constexpr double deadline_allowance = 1.05;

/// Makes the contenders that answer those requests with no help from Ceria.
using PlainServers = std::function<std::vector<Contender>(Requests&)>;

// Each adds rows that have a contender or more for each back end.

/// Clients that each wait for their replies.
void race_clients(const Settings& settings, std::list<CeriaServer>& back_ends, const PlainServers& plain, Rows& rows);
/// An event loop with many requests in flight.
void race_event_loops(const Settings& settings, std::list<CeriaServer>& back_ends, const PlainServers& plain,
                      Rows& rows);
/// Small tasks with a priority, beside a flood of long kernels.
void race_urgent_tasks(const Settings& settings, std::list<CeriaServer>& back_ends, Rows& rows);
/// Tiny kernels, spawned by many threads and by one, and with deadlines.
void race_spawners(const Settings& settings, std::list<CeriaServer>& back_ends, Rows& rows);

} // namespace bench
