#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"
#include "graph/Admission.h"
#include "program/TempFolder.h"

#include "api/CostCache.h"
#include "api/CpuQuota.h"
#include "schedule/Placement.h"

#include <deque>

namespace placement_test {

using namespace ceria;
using namespace ceria::detail;
using namespace ceria::test;

namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

struct Silent final : Dispatcher {
    void run_on_host(Task&) override {}
    void find_devices() override {}
    void build(std::uint16_t, const KernelEntry&) override {}
    void grow(const Growth&) override {}
    void dispose(std::shared_ptr<void>) override {}
    void send(TaskList&) override {}
    void publish_end(Task&) override {}
    void drop_counts(BufferState&, std::uint64_t) override {}
    void watch_for_idleness(std::uint16_t) override {}
    void wake_waiters(const void*) override {}
};

/// Placement alone, with one device and four CPU workers. It is told the times, so nothing here reads a clock.
struct Market {
    struct Kind {
        KernelEntry kernel;
        float on_cpu;
        float on_device;
        std::size_t bytes = 4;
    };

    Market() {
        directory.set_device_count(1);
        proxies.push_back(std::make_unique<DeviceProxy>(0, DeviceInfo{"card", "", DeviceInfo::Kind::gpu},
                                                        DeviceProxy::Options{}, graph, directory, late_ends,
                                                        dispatcher));
        placement.open({});
    }

    /// Places that many independent tasks of each kind at once, and returns when the last would end.
    float makespan(std::initializer_list<const Kind*> kinds, std::size_t count) {
        std::deque<Task> tasks(count * kinds.size());
        std::vector<Task*> ready;
        std::map<const Task*, const Kind*> kind_of;
        for (Task& task : tasks) {
            const Kind& kind = *(kind_of[&task] = kinds.begin()[ready.size() % kinds.size()]);
            task.kernel = &kind.kernel;
            task.function = &function;
            Access& input = task.accesses.emplace_back();
            input.data = pointer_to((ready.size() + 1) * 64 * mebibyte);
            input.bytes = kind.bytes;
            input.mode = Mode::in;
            input.reads = true;
            ceria::test::admit_to(graph, task);
            ready.push_back(&task);
        }

        std::array<float, 5> free_at{};
        std::multimap<float, Task*> ends;
        float now = 0;
        on_device = 0;
        while (!ready.empty() || !ends.empty()) {
            for (Task* task : std::exchange(ready, {})) {
                const auto choice = placement.choose(*task, host_place | device_place(0));
                if (!choice) continue;
                task->node.device = choice->worker;
                placement.book(*task, *choice);
                const Kind& kind = *kind_of[task];
                const bool is_host = choice->worker == Node::on_host;
                float& worker = is_host ? *std::min_element(free_at.begin() + 1, free_at.end()) : free_at[0];
                if (is_host) placement.started_on_cpu();
                on_device += is_host ? 0 : 1;
                worker = std::max(worker, now) +
                         (is_host ? kind.on_cpu : std::max(kind.on_device, static_cast<float>(kind.bytes) / 8e9F));
                ends.emplace(worker, task);
            }
            Task& task = *ends.begin()->second;
            now = ends.extract(ends.begin()).key();
            if (task.node.device == Node::on_host) {
                placement.ran_on_cpu(task, kind_of[&task]->on_cpu);
            } else if (Placement::timed_from(task) <= 1) {
                command::Launch launch;
                launch.first_task = &task;
                launch.timed_tasks = 1;
                launch.seconds = kind_of[&task]->on_device;
                TaskList list;
                list.has_timed_tasks = true;
                list.graph.commands.push_back({std::move(launch), {}, 0});
                placement.completed(list);
            }
            placement.unbook(task, ready);
            graph.unlink(task);
        }
        return now;
    }

    Silent dispatcher;
    Directory directory;
    LateEnds late_ends;
    Graph graph{directory};
    DeviceProxies proxies;
    Placement placement{directory, proxies, 4};
    Function function = cpu_function([] {});
    std::size_t on_device = 0;
};

Market::Kind kind(std::uint64_t fingerprint, float on_cpu, float on_device, std::size_t bytes = 4) {
    Market::Kind made{{}, on_cpu, on_device, bytes};
    made.kernel.fingerprint = fingerprint;
    return made;
}

} // namespace

TEST_CASE_METHOD(Market, "ANY is about as fast as the worker that suits a job, and faster than either on a mix") {
    const Kind for_cpu = kind(1, 1e-3F, 20e-3F);
    const Kind for_device = kind(2, 200e-3F, 0.25e-3F);
    makespan({&for_cpu, &for_device}, 400);
    CHECK(makespan({&for_cpu}, 400) <= 1.05F * 0.1F);
    CHECK(makespan({&for_device}, 400) <= 1.05F * 0.1F);
    CHECK(makespan({&for_cpu, &for_device}, 400) <= 1.1F * 0.1F);
}

TEST_CASE_METHOD(Market, "workers that are equally fast share a job, from its first run") {
    const Kind even = kind(1, 4e-3F, 1e-3F);
    CHECK(makespan({&even}, 2000) <= 1.15F);
}

TEST_CASE_METHOD(Market, "a task that takes less to run than to pack stays on the CPU") {
    const Kind streaming = kind(1, 0.8e-3F, 0.01e-3F, 4 * mebibyte);
    makespan({&streaming}, 100);
    makespan({&streaming}, 100);
    CHECK(on_device <= 3);
}

TEST_CASE("one slow run does not move an estimate, and a lasting change does") {
    Estimate estimate;
    for (const float sample : {900.0F, 2.0F}) estimate.add(sample);
    CHECK(estimate.value() == 2);
    for (const float sample : {2.0F, 2.0F, 500.0F}) estimate.add(sample);
    CHECK(estimate.value() == 2);
    for (const float sample : {7.0F, 7.0F, 7.0F}) estimate.add(sample);
    CHECK(estimate.value() == 7);
}

TEST_CASE_METHOD(Workshop, "measured costs are kept in the cache folder and decide the next run's first task") {
    const TempFolder folder;
    Config config = plain_config();
    config.cache_dir = folder.path();
    Words x(8);
    start(Bench::scripted, config);
    for (int i = 0; i < 4; ++i) task(Increment, ANY, inout(x)).spawn().wait();
    manager.reset();

    StoredCosts costs = load_costs(folder.path());
    REQUIRE(!costs.empty());
    const auto [fingerprint, size, worker] = costs.begin()->first;
    const bool is_cpu_faster = GENERATE(true, false);
    costs[{fingerprint, size, ""}] = {is_cpu_faster ? 1e-9F : 1, 0, 0, 0, 5};
    costs[{fingerprint, size, "scripted 0"}] = {1e-3F, 1e-3F, 1, 1, 5};
    store_costs(folder.path(), costs);
    start(Bench::scripted, config);
    task(Increment, ANY, inout(x)).spawn().wait();
    CHECK(manager->stats().workers.back().tasks == (is_cpu_faster ? 0 : 1));
    CHECK(x == Words(8, 5));
    manager.reset();

    for (const auto& entry : std::filesystem::directory_iterator(folder.path() / "costs"))
        std::filesystem::resize_file(entry, 20);
    CHECK(load_costs(folder.path()).empty());
}

TEST_CASE_METHOD(Workshop, "both of two devices get work") {
    script.devices = 2;
    start().warm_up();
    Words x(600);
    for (Word& word : x) task(Increment, GPU_ANY, inout(word)).spawn();
    manager->wait_all();
    for (Word& word : x) task(Increment, GPU_ANY, inout(word)).spawn();
    manager->wait_all();
    CHECK(x == Words(600, 2));
    const Stats stats = manager->stats();
    CHECK(std::min(stats.workers.end()[-1].tasks, stats.workers.end()[-2].tasks) > 0);
}

TEST_CASE_METHOD(Workshop, "among ready tasks the higher priority goes first, on every kind of worker") {
    start(Bench::scripted, plain_config(1));
    const Where where = GENERATE(values<Where>({CPU_ANY, cpu(0), GPU_ANY}));
    std::vector<int> order;
    Gate gate;
    script.kernels.push_back(
        {"note", "v", [&](const ScriptedCall& call) { order.push_back(static_cast<int>(call.value(0)) - 5); }});
    manager->gpu_register_source(10, "", "note");
    manager->register_task(10, [&](int shifted) { order.push_back(shifted - 5); });
    manager->warm_up();
    const HTask opening = manager->create_task([&] { gate.pass(); }).set_cpu(IO_ANY).spawn();
    for (const int priority : {0, -3, 4, 1, -1, 2}) {
        // Work-groups of different sizes, so that the kernels do not share a launch.
        manager->create_task(10, priority + 5)
            .NDrange({priority + 5}, {priority + 5})
            .set_cpu(where)
            .set_priority(priority)
            .wait_for(opening)
            .spawn();
    }
    static_cast<void>(manager->stats());
    gate.open();
    manager->wait_all();
    CHECK(order == std::vector{4, 2, 1, 0, -1, -3});
}

TEST_CASE_METHOD(Workshop, "an urgent kernel does not share a list with the others, and so ends before them") {
    Gate gate;
    script.on_call = [&](const std::string& line) {
        if (line == "wait for increment") gate.pass();
    };
    start().warm_up();
    Words x(9);
    task(Number, GPU_ANY, overwrite(x[0])).spawn().wait();
    Gate opening;
    const HTask first = manager->create_task([&] { opening.pass(); }).spawn();
    for (Word& word : std::span(x).subspan(1)) task(Increment, GPU_ANY, inout(word)).wait_for(first).spawn();
    const HTask urgent = task(Number, GPU_ANY, overwrite(x[0])).set_priority(1).wait_for(first).spawn();
    static_cast<void>(manager->stats());
    opening.open();
    CHECK(eventually([&] { return urgent.done(); }));
    gate.open();
    manager->wait_all();
}

TEST_CASE("the quota of the tightest control group limits the CPU workers") {
    const TempFolder root;
    CHECK(cpu_quota(root.path()) == std::nullopt);
    root.write("proc/self/cgroup", "0::/jobs/mine\n");
    root.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
    CHECK(cpu_quota(root.path()) == std::nullopt);
    root.write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
    root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
    CHECK(cpu_quota(root.path()) == 3U);

    root.write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
    root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    CHECK(cpu_quota(root.path()) == 1U);
}

} // namespace placement_test
