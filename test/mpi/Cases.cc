#include "Cases.h"

namespace test {

void run_cases(std::string_view prefix) {
    // The footprint comes first, while the heap has nothing to give back.
    for (const auto& cases : {footprint_cases(), usage_cases(), failure_cases(), transfer_cases(), mismatch_cases()}) {
        for (const Case& each : cases) {
            subject = each.name;
            if (!subject.starts_with(prefix)) continue;
            ceria::TaskManager manager({.cpu_workers = 1});
            Cluster cluster(manager);
            if (cluster.size() >= each.least_ranks) each.run(cluster);
        }
    }
}

} // namespace test
