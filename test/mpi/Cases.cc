#include "Cases.h"

namespace test {

void run_cases(std::string_view word) {
    // The footprint comes first, while the heap has nothing to give back.
    for (const auto& cases :
         {footprint_cases(), usage_cases(), failure_cases(), transfer_cases(), route_cases(), mismatch_cases()}) {
        for (const Case& each : cases) {
            subject = each.name;
            if (subject.find(word) == std::string::npos) continue;
            ceria::TaskManager manager({.cpu_workers = 1});
            Cluster cluster(manager);
            if (cluster.size() >= each.least_ranks) each.run(cluster);
        }
    }
}

} // namespace test
