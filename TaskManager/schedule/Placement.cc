#include "schedule/Placement.h"

#include "graph/Blocks.h"

#include <algorithm>
#include <cfloat>

namespace ceria::detail {

namespace {

// In seconds, or bytes a second. They are typical of discrete GPUs, and only have to be about right.
constexpr float round_trip = 25e-6F;    ///< Of a list, beyond its kernels.
constexpr float timing_latency = 6e-6F; ///< What a timed launch takes that one in a row of launches would not.
constexpr float least_task = 0.3e-6F;   ///< Core's own time.
constexpr float least_bus_rate = 8e9F;
constexpr float packing_rate = 4e9F; ///< Of one core, while the others use the memory too.
constexpr float unmeasured_task = 1e-4F;

/// A worker that is slower at a task than another must be expected to finish it this much sooner. Estimates are rough,
/// and the whole job waits for the last task of the slow one.
constexpr float margin = 1.25F;
/// Before a CPU function has run, it is taken to be this much slower than its kernel, unless that has few work items.
constexpr float feared_slowdown = 50;
constexpr float items_like_a_core = 16;
/// A worker is measured again once the command has taken this many times what that costs.
constexpr double patience = 100;
constexpr double patience_with_few_samples = 8;
/// While a worker's cost is unknown, only this many tasks of a command are placed, or twice those that have ended.
constexpr std::uint64_t first_wave = 16;
/// A choice is repeated for as many tasks as take this long, up to a count.
constexpr float habit_seconds = 20e-6F;
constexpr float longest_habit = 63;
/// Launches that differ by this factor in their number of tasks are not compared.
constexpr std::uint32_t batch_step = 4;

/// A kernel's first launch may compile it.
bool is_measured(const Timing& timing, std::int16_t worker) {
    return worker == Node::on_host ? timing.each.size() != 0 : std::max(timing.each.size(), timing.alone.size()) >= 2;
}

bool is_due(const Cost& cost, const Timing& timing, float price, bool may_be_outlier) {
    return cost.spent - timing.measured_at >=
           price * (may_be_outlier && timing.each.size() < 3 ? patience_with_few_samples : patience);
}

Timing& timing_of(const Task& task) {
    Cost& cost = *task.booking.cost;
    return task.node.device == Node::on_host ? cost.host : cost.devices[task.node.device];
}

void blend(float& mean, float sample) {
    mean = mean == 0 ? sample : mean + (sample - mean) / 8;
}

} // namespace

void Placement::open(StoredCosts stored) {
    std::vector<std::string> names;
    for (const auto& proxy : proxies_) names.push_back(proxy->stats.name);
    costs_.open(std::move(names), std::move(stored));
    devices_.resize(proxies_.size(), {.bus_rate = least_bus_rate, .shared_bus_rate = packing_rate});
}

std::optional<Placement::Choice> Placement::choose(Task& task, Places candidates) {
    Cost& cost = *(chosen_cost_ = &costs_.of(task));
    if (may_follow_habit(task, cost, candidates)) return Choice{cost.habit, 0, true, false};
    bids_.clear();
    for (std::size_t device = 0; device < proxies_.size(); ++device) {
        if ((candidates & device_place(device)) != 0)
            bids_.push_back(bid_for(task, cost, static_cast<std::int16_t>(device)));
    }
    if ((candidates & host_place) != 0) bids_.push_back(bid_for(task, cost, Node::on_host));
    for (Bid& bid : bids_) add_moves(task, bid);

    const Bid* chosen = probe_among(task, cost);
    const bool is_probe = chosen != nullptr;
    const bool knows_all = std::all_of(bids_.begin(), bids_.end(), [](const Bid& bid) { return bid.is_known; });
    if (!is_probe && (knows_all || cost.running < std::max(first_wave, 2 * cost.ended))) chosen = soonest(task);
    if (chosen == nullptr) {
        cost.held.push(task);
        return std::nullopt;
    }
    const float seconds = chosen->worker == Node::on_host ? chosen->busy : std::max(chosen->busy, chosen->moves);
    cost.habit = chosen->worker;
    cost.repeats =
        knows_all && !is_probe ? static_cast<std::uint32_t>(std::min(habit_seconds / seconds, longest_habit)) : 0;
    return Choice{chosen->worker, seconds, false, is_probe};
}

/// Only where the data is as the choice is likely to have found it: on that worker, or on the host alone.
bool Placement::may_follow_habit(const Task& task, const Cost& cost, Places candidates) {
    if (cost.repeats == 0 || (candidates & (cost.habit == Node::on_host ? host_place : device_place(cost.habit))) == 0)
        return false;
    return std::all_of(task.accesses.begin(), task.accesses.end(), [&](const Access& access) {
        if (!access.is_ordered() || access.mode == Mode::reduce) return true;
        const Segment& first = *access.first;
        if (cost.habit == Node::on_host) return !first.residence.is_stale;
        return Directory::holder_on(first, cost.habit) != nullptr ||
               (first.tenure == Tenure::lent && !first.residence.is_stale);
    });
}

Placement::Bid Placement::bid_for(const Task& task, Cost& cost, std::int16_t worker) const {
    Timing& timing = worker == Node::on_host ? cost.host : cost.devices[worker];
    Bid bid{worker, &timing, is_measured(timing, worker)};
    const float size = size_of(task);
    const float each = timing.each.value() * size;
    if (worker == Node::on_host) {
        bid.latency = each / static_cast<float>(width_of(task)) + least_task;
        bid.busy = std::max(each / static_cast<float>(cpu_workers_), least_task);
    } else if (bid.is_known) {
        const bool follows = task.node.unfinished != 0 && task.node.chain == worker;
        bid.latency = std::max(each, timing.alone.value() * size) + (follows ? 0 : round_trip);
        bid.busy = std::max(each, least_task);
    }
    return bid;
}

bool Placement::must_move(const Access& access, const Segment& segment, std::int16_t worker) const {
    if (!access.reads || access.mode == Mode::reduce) return false;
    if (worker == Node::on_host) return !directory_.is_home(segment);
    if (proxies_[worker]->works_in_place()) return !directory_.is_home(segment) && segment.residence.source != worker;
    return !segment.residence.is_zero && Directory::holder_on(segment, worker) == nullptr;
}

/// Whether the bidder is clearly faster at the task than the worker that has the segment.
bool Placement::is_upgrade(const Bid& bid, const Segment& segment) const {
    const auto& holders = segment.residence.holders;
    const int holder = holders.empty() ? Node::on_host : holders.front()->device;
    const auto rival =
        std::find_if(bids_.begin(), bids_.end(), [&](const Bid& other) { return other.worker == holder; });
    return rival == bids_.end() || bid.latency * margin < rival->latency || bid.busy * margin < rival->busy;
}

/// A move to a faster worker is shared among the tasks that may gain by it: those that wait for data that has never
/// moved, or else as many as have done without. So data that suits another worker gets there, and does not go to and
/// fro.
void Placement::add_moves(const Task& task, Bid& bid) const {
    const bool has_memory = bid.worker != Node::on_host && !proxies_[bid.worker]->works_in_place();
    for (const Access& access : task.accesses) {
        for_each_segment(access, [&](const Segment& segment) {
            const Residence& residence = segment.residence;
            const auto add = [&](std::size_t device, float sharers) {
                const auto bytes = static_cast<float>(segment.bytes());
                const float seconds =
                    bytes / (are_cores_busy() ? devices_[device].shared_bus_rate : devices_[device].bus_rate);
                bid.moves += seconds;
                bid.charge += seconds / sharers;
                bid.packing += bytes / packing_rate / sharers;
            };
            if (has_memory && access.writes && segment.writer == &task && segment.is_written_back()) add(bid.worker, 1);
            if (!must_move(access, segment, bid.worker)) return;
            const std::uint32_t waiting = residence.has_moved ? 1 : segment.device_users;
            const float sharers =
                is_upgrade(bid, segment) ? static_cast<float>(std::max(waiting, residence.age + 1U)) : 1;
            if (!directory_.is_home(segment) && !proxies_[residence.source]->works_in_place())
                add(residence.source, sharers);
            if (has_memory) add(bid.worker, sharers);
        });
    }
}

/// Devices are measured first and at once. A CPU function could take far longer, so it waits until that cannot
/// matter, unless the device is the same processor.
const Placement::Bid* Placement::probe_among(const Task& task, const Cost& cost) const {
    const Bid& last = bids_.back();
    const bool shares_cores = last.worker == Node::on_host && proxies_[bids_.front().worker]->shares_cores;
    if (shares_cores && !last.is_known && last.timing->running == 0 && cost.running + cost.ended != 0) return &last;

    const Bid* unknown = nullptr;
    const auto items = static_cast<float>(task.global.sizes[0] * task.global.sizes[1] * task.global.sizes[2]);
    const float slowdown = std::min(items / items_like_a_core, feared_slowdown);
    float feared = FLT_MAX;
    float least_busy = FLT_MAX;
    for (const Bid& bid : bids_) {
        if (bid.worker == Node::on_host) continue;
        if (bid.is_known) {
            least_busy = std::min(least_busy, bid.busy);
            feared = std::min(feared, slowdown * bid.timing->alone.value() * size_of(task));
        } else if (bid.timing->running < (shares_cores ? 2 : first_wave)) {
            const auto rank = [&](const Bid& one) {
                return std::pair(one.worker != task.node.chain, one.timing->running);
            };
            if (unknown == nullptr || rank(bid) < rank(*unknown)) unknown = &bid;
        }
    }
    if (unknown != nullptr || feared == FLT_MAX) return unknown;

    for (const Bid& bid : bids_) {
        if (bid.timing->running != 0) continue;
        // A cold cache does not slow a CPU function as much as compiling does a kernel.
        const bool may_be_outlier = bid.worker != Node::on_host || bid.busy < 4 * least_busy;
        const bool is_ripe = bid.is_known
                                 ? is_due(cost, *bid.timing, bid.latency + 2 * bid.moves + round_trip, may_be_outlier)
                                 : cost.spent >= feared + 2 * patience_with_few_samples * bid.moves;
        if (is_ripe) return &bid;
    }
    return nullptr;
}

const Placement::Bid* Placement::soonest(const Task& task) const {
    const Bid* const host = bids_.back().worker == Node::on_host && bids_.back().is_known ? &bids_.back() : nullptr;
    const auto load_of = [](const Bid& bid) { return std::max(bid.busy, bid.charge); };
    float least_load = FLT_MAX;
    bool shares_busy_cores = host != nullptr;
    float queues = 0;
    for (const Bid& bid : bids_) {
        if (bid.is_known) least_load = std::min(least_load, load_of(bid));
        shares_busy_cores = shares_busy_cores && (&bid == host || proxies_[bid.worker]->shares_cores);
        queues += queue_of(bid.worker);
    }
    shares_busy_cores = shares_busy_cores && queues > 0;
    // Anywhere else, it could start only once its predecessors' lists had completed.
    const bool follows = task.node.unfinished != 0 && task.node.chain >= 0;
    const float earliest = follows ? queue_of(task.node.chain) : 0;

    const Bid* best = nullptr;
    float best_finish = FLT_MAX;
    for (const Bid& bid : bids_) {
        if (!bid.is_known) continue;
        // The cores would spend longer packing it than running it.
        if (host != nullptr && &bid != host && bid.packing > host->timing->each.value() * size_of(task) + host->packing)
            continue;
        float finish = std::max(earliest, queue_of(bid.worker)) + bid.charge + bid.latency;
        if (load_of(bid) > margin * least_load && finish > bid.charge + bid.latency) finish *= margin;
        // Two workers on the same cores have one queue, and the thriftier gets through it sooner.
        if (shares_busy_cores) finish = bid.busy + bid.charge;
        if (finish < best_finish) {
            best = &bid;
            best_finish = finish;
        }
    }
    return best;
}

float Placement::queue_of(std::int16_t worker) const {
    const bool is_host = worker == Node::on_host;
    const Queue& queue = is_host ? host_ : devices_[worker];
    const std::size_t tasks = is_host ? queue.tasks : proxies_[worker]->load();
    const std::size_t others = tasks - std::min(tasks, queue.booked_tasks);
    const float usual = queue.usual_task == 0 ? unmeasured_task : queue.usual_task;
    if (!is_host) return static_cast<float>(queue.booked) + static_cast<float>(others) * usual;

    // Only whole rounds count: a task waits for nothing while a worker is free.
    const std::size_t width = queue.booked_width + others;
    const std::size_t rounds = width / cpu_workers_;
    const float core_seconds = static_cast<float>(queue.booked * cpu_workers_) + static_cast<float>(others) * usual;
    return rounds == 0 ? 0 : core_seconds / static_cast<float>(width) * static_cast<float>(rounds);
}

std::size_t Placement::width_of(const Task& task) const {
    if (task.function->type().lead != Lead::block) return 1;
    return std::min(Blocks(task.global, task.local).count(), cpu_workers_);
}

void Placement::book(Task& task, const Choice& choice) {
    Cost& cost = *chosen_cost_;
    if (choice.is_habit) {
        --cost.repeats;
        cost.spent += least_task;
        return;
    }
    task.booking.cost = &cost;
    task.booking.seconds = choice.seconds;
    Timing& timing = timing_of(task);
    ++timing.running;
    ++cost.running;
    // A lone task costs its round trip, however little it adds to the queue.
    cost.spent += choice.seconds + (timing.running == 1 && choice.worker != Node::on_host ? round_trip : 0);
    if (choice.is_probe && choice.worker == Node::on_host) timing.measured_at = cost.spent;

    Queue& chosen = queue(choice.worker);
    chosen.booked += choice.seconds;
    ++chosen.booked_tasks;
    if (choice.worker == Node::on_host) chosen.booked_width += width_of(task);
    for (const Access& access : task.accesses) {
        for_each_segment(access, [&](Segment& segment) {
            Residence& residence = segment.residence;
            const bool moves = must_move(access, segment, choice.worker);
            residence.has_moved = residence.has_moved || (moves && !choice.is_probe);
            residence.age = moves ? 0 : std::min<std::uint16_t>(residence.age, UINT16_MAX - 1) + 1;
        });
    }
}

void Placement::unbook(Task& task, std::vector<Task*>& released) {
    Cost& cost = *task.booking.cost;
    --timing_of(task).running;
    --cost.running;
    ++cost.ended;
    Queue& left = queue(task.node.device);
    left.booked = --left.booked_tasks == 0 ? 0 : left.booked - task.booking.seconds;
    if (task.node.device == Node::on_host) left.booked_width -= width_of(task);
    task.booking.cost = nullptr;

    // Each end makes room for three, and the last for all, since some of them may not come to be placed.
    for (int i = 0; !cost.held.empty() && (i < 3 || cost.running == 0); ++i) released.push_back(&cost.held.pop());
}

std::uint32_t Placement::timed_from(const Task& task) {
    if (task.booking.cost == nullptr) return command::Invocation::untimed;
    const Timing& timing = timing_of(task);
    const float price = timing.alone.value() * size_of(task) + 2 * round_trip;
    return !is_measured(timing, task.node.device) || is_due(*task.booking.cost, timing, price, true)
               ? 1
               : batch_step * timing.batch;
}

/// A launch of many tasks shows the throughput, and one of few the latency.
void Placement::launched(const command::Invocation& launch) {
    if (launch.timed_tasks == 0 || launch.first_task == nullptr || launch.first_task->booking.cost == nullptr) return;
    const Task& task = *launch.first_task;
    Timing& timing = timing_of(task);
    timing.measured_at = task.booking.cost->spent;
    const std::uint32_t tasks = launch.timed_tasks;
    const float seconds = std::max(launch.seconds - timing_latency, launch.seconds / 4) / size_of(task);
    const float each = seconds / static_cast<float>(tasks);
    if (tasks >= batch_step * timing.batch) {
        // Sharing a launch never slows a task, so the old figure bounds the new one against an outlier.
        const float bounded = timing.each.size() == 0 ? each : std::min(each, timing.each.value());
        timing.each = {};
        timing.each.add(bounded);
        timing.batch = tasks;
    } else if (batch_step * tasks > timing.batch) {
        timing.each.add(each);
    }
    timing.least_batch = std::min(timing.least_batch, tasks);
    // Nor does a task alone take longer than it does with others.
    if (tasks < batch_step * timing.least_batch || timing.alone.size() < 2) timing.alone.add(seconds);
}

void Placement::completed(const TaskList& list) {
    const std::uint64_t bytes_moved = list.work.bytes_uploaded + list.work.bytes_downloaded;
    if (list.has_timed_tasks || list.timeout != Clock::duration::zero()) {
        list.graph.for_each<command::Launch>([](const command::Launch& launch) {
            if (!launch.is_refused) launched(launch);
        });
        list.graph.for_each<command::Call>([](const command::Call& call) {
            if (!call.thrown) launched(call);
        });
    }
    Queue& device = devices_[list.device];
    if (list.tasks() != 0) blend(device.usual_task, list.seconds / static_cast<float>(list.tasks()));
    // Kernels can only make the bus look slower, so the best recent rate counts.
    if (bytes_moved < MiB || list.seconds <= 0) return;
    float& rate = are_cores_busy() ? device.shared_bus_rate : device.bus_rate;
    rate = std::max({are_cores_busy() ? packing_rate : least_bus_rate, 0.9F * rate,
                     static_cast<float>(bytes_moved) / list.seconds});
}

void Placement::ran_on_cpu(const Task& task, float seconds) {
    --host_.tasks;
    if (seconds == 0 || task.error) return;
    if (task.booking.cost == nullptr) return blend(host_.usual_task, seconds);
    task.booking.cost->host.each.add(seconds / size_of(task));
    task.booking.cost->host.measured_at = task.booking.cost->spent;
}

} // namespace ceria::detail
