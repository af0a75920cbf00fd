// Many small requests of three kernels each, whose replies have a length that the last kernel decides.

#include "workloads/Serving.h"

#include "Workloads.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace bench {
namespace {

/// A race on requests, which gives more figures than the time.
class RequestRace {
public:
    RequestRace(const Settings& settings, std::size_t requests, const CeriaServer& first, std::string title)
        : problem(requests), repeats_(settings.repeats), place_(first.device().name), title_(std::move(title)) {}

    void add(Contender contender) {
        contender.after = [this, after = contender.after, name = contender.name] {
            after();
            keep(medians_, name, percentile(problem.latencies(), 0.5));
            keep(tails_, name, percentile(problem.latencies(), 0.99));
        };
        contenders_.push_back(std::move(contender));
    }

    /// Also counts what the manager does for it.
    void add(Contender contender, CeriaServer& ceria) {
        contender.before = [this, &ceria, before = contender.before] {
            at_start_ = ceria.manager().stats();
            before();
        };
        contender.after = [this, &ceria, after = contender.after, name = contender.name] {
            after();
            ceria.manager().wait_all();
            count(name, ceria.manager().stats());
        };
        add(std::move(contender));
    }

    [[nodiscard]] Row run() {
        Row times = row("", "us a request", race(contenders_, repeats_, microseconds));
        for (const auto& [name, note] : notes_) times.notes.push_back(note);
        return times;
    }
    [[nodiscard]] Row median_latency() const { return row(": median latency", "us", medians_); }
    [[nodiscard]] Row tail_latency() const { return row(": 99th percentile of latency", "us", tails_); }
    [[nodiscard]] Row bytes_moved(bool on_gpu) const {
        Row moved = row(": bytes moved", "times the least", bytes_);
        for (const Series& series : bytes_) moved.want_under(series.name, 1.1, on_gpu);
        return moved;
    }

    Requests problem;

private:
    /// Keeps the latest samples, which leaves out the round that warms up.
    void keep(std::vector<Series>& all, const std::string& name, double sample) const {
        auto series = std::ranges::find(all, name, &Series::name);
        if (series == all.end()) series = all.insert(series, {name, {}});
        if (series->samples.size() == repeats_) series->samples.erase(series->samples.begin());
        series->samples.push_back(sample);
    }

    void count(const std::string& name, const ceria::Counters& now) {
        using ceria::Counters;
        const auto grown = [&](std::uint64_t Counters::*counter) {
            return static_cast<double>(now.*counter - at_start_.*counter);
        };
        keep(bytes_, name + ", up", grown(&Counters::bytes_uploaded) / problem.least_up());
        keep(bytes_, name + ", down", grown(&Counters::bytes_downloaded) / problem.least_down());
        const auto requests = static_cast<double>(problem.count());
        notes_[name] = fmt::format("[{}] made {:.3g} lists, {:.3g} launches and {:.3g} copies a request", name,
                                   grown(&Counters::lists) / requests, grown(&Counters::launches) / requests,
                                   grown(&Counters::copies) / requests);
    }

    [[nodiscard]] Row row(const char* figure, const char* unit, std::vector<Series> series) const {
        return {title_ + figure, place_, unit, std::move(series)};
    }

    unsigned repeats_;
    std::string place_;
    std::string title_;
    std::vector<Contender> contenders_;
    ceria::Counters at_start_;
    std::vector<Series> medians_;
    std::vector<Series> tails_;
    std::vector<Series> bytes_;
    std::map<std::string, std::string> notes_;
};

/// Returns their names.
std::vector<std::string> add_plain(RequestRace& race, const PlainServers& plain) {
    std::vector<std::string> names;
    for (const Contender& contender : plain ? plain(race.problem) : std::vector<Contender>()) {
        names.push_back(contender.name);
        race.add(contender);
    }
    return names;
}

/// The one of those that has the least median, or an empty name, which sets no goal.
std::string fastest(const Row& row, const std::vector<std::string>& names) {
    const auto median = [&](const std::string& name) { return row.find(name)->median(); };
    return names.empty() ? std::string() : std::ranges::min(names, {}, median);
}

} // namespace

void race_clients(const Settings& settings, std::list<CeriaServer>& back_ends, const PlainServers& plain, Rows& rows) {
    RequestRace race(settings, Server::waiting_clients * settings.size(200, 2), back_ends.front(),
                     fmt::format("{} clients that each wait", Server::waiting_clients));
    for (CeriaServer& ceria : back_ends) race.add(ceria.with_threads(ceria.name(), race.problem), ceria);
    const std::vector<std::string> peers = add_plain(race, plain);

    Row times = race.run();
    Row latency = race.median_latency();
    const std::string peer = fastest(times, peers);
    for (const CeriaServer& ceria : back_ends) {
        times.want_at_most(ceria.name(), 1, peer);
        latency.want_at_most(ceria.name(), 1.25, peer);
    }
    rows.insert(rows.end(), {times, latency, race.bytes_moved(back_ends.front().on_gpu())});
}

void race_event_loops(const Settings& settings, std::list<CeriaServer>& back_ends, const PlainServers& plain,
                      Rows& rows) {
    RequestRace race(settings, settings.size(6400, Server::requests_in_flight + 32), back_ends.front(),
                     fmt::format("an event loop with {} requests in flight", Server::requests_in_flight));
    std::map<std::string, std::string> with_deadlines;
    for (CeriaServer& ceria : back_ends) {
        const Contender loop = ceria.with_event_loop(ceria.name(), race.problem);
        const Contender bounded = ceria.with_deadlines(loop);
        race.add(loop, ceria);
        race.add(bounded);
        with_deadlines[loop.name] = bounded.name;
    }
    const std::vector<std::string> peers = add_plain(race, plain);

    Row times = race.run();
    Row latency = race.tail_latency();
    const std::string peer = fastest(times, peers);
    for (const auto& [loop, bounded] : with_deadlines) {
        times.want_as_fast(loop, 2, peer);
        times.want_at_most(bounded, deadline_allowance, loop, back_ends.front().on_gpu());
        latency.want_at_most(loop, 1, peer);
    }
    rows.insert(rows.end(), {times, latency, race.bytes_moved(back_ends.front().on_gpu())});
}

Rows serving(const Settings& settings) {
    std::list<CeriaServer> back_ends;
    back_ends.emplace_back(Api::opencl);
    Rows rows;
    race_clients(settings, back_ends, {}, rows);
    race_event_loops(settings, back_ends, {}, rows);
    race_urgent_tasks(settings, back_ends, rows);
    race_spawners(settings, back_ends, rows);
    return rows;
}

} // namespace bench
