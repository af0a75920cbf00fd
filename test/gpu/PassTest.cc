// The passes over a graph of commands. Nothing is run, so addresses need no memory behind them.

#include "Catch.h"

#include "gpu/DeviceSet.h"
#include "gpu/FlatTable.h"
#include "gpu/Fusion.h"
#include "gpu/Packing.h"
#include "gpu/QueueChoice.h"

#include <ceria/Error.h>
#include <ceria/opencl.h>

#include <fmt/core.h>

#include <bitset>
#include <cstring>
#include <random>
#include <string>
#include <vector>

namespace pass_test {

using namespace ceria;
using namespace ceria::detail;

namespace {

using Lines = std::vector<std::string>;

Transfer transfer(std::uint64_t offset, std::uintptr_t host, std::uint64_t bytes, std::uint32_t padding = 0) {
    return {{3, offset}, pointer_to(host), bytes, padding};
}

/// A graph whose launches are of a kernel that takes one buffer.
struct GraphRig {
    GraphRig() {
        kernel.signature.parameters.emplace_back().space = AddressSpace::global;
        kernel.signature.row_size = kernel.signature.row_alignment = 8;
        kernel.signature.is_rewritten = true;
    }

    CommandIndex add(Command::Work work, std::uint32_t level, CommandEdges after = {}) {
        graph.commands.emplace_back(std::move(work), std::move(after), level);
        return static_cast<CommandIndex>(graph.commands.size() - 1);
    }

    template <class Copy>
    CommandIndex add_copy(const std::vector<Transfer>& transfers, std::uint32_t level = 0,
                          const CommandEdges& after = {}) {
        Copy copy;
        copy.transfers = transfers;
        return add(std::move(copy), level, after);
    }

    /// Its row is filled with its index.
    command::Launch& add_task(std::uint32_t level, CommandEdges after = {}, std::uint32_t arena = 3) {
        command::Launch launch;
        launch.kernel = &kernel;
        launch.form = Form::rewritten;
        launch.tasks = 1;
        launch.operands = {{{arena, 0}, 4}};
        launch.rows.assign(8, static_cast<std::byte>(graph.commands.size()));
        return std::get<command::Launch>(graph[add(std::move(launch), level, std::move(after))].work);
    }

    /// A task of a kernel with a flat form, in groups of `local` along the first dimension.
    command::Launch& add_sized_task(std::array<std::size_t, 3> global, std::uint32_t local = 4) {
        kernel.signature.max_flat_group_size = 256;
        command::Launch& launch = add_task(2);
        launch.shape = {global, {local, 1, 1}, global[2] == 1 ? 2U : 3U};
        launch.flat = flat_share_of(kernel.signature, launch.shape, false, {});
        return launch;
    }

    /// Runs the passes, and describes the driver's commands in their order.
    Lines steps() {
        graph.sort();
        fuse_launches(graph, {1, 0});
        pack_copies(graph, pinned);
        choose_queues(graph, limits, spread);
        Lines lines;
        for (const CommandIndex index : graph.order) {
            Command& command = graph[index];
            if (const auto* launch = std::get_if<command::Launch>(&command.work))
                lines.push_back(fmt::format("launch {} x{}", index, launch->tasks));
            if (std::holds_alternative<command::Move>(command.work)) lines.emplace_back("move");
            if (command.host_copy() == nullptr) continue;
            const char* direction = std::holds_alternative<command::Upload>(command.work) ? "up" : "down";
            for (const Piece& piece : command.host_copy()->pieces) {
                lines.push_back(piece.pinned != nullptr
                                    ? fmt::format("{} {} direct", direction, piece.bytes)
                                    : fmt::format("{} {} in {}", direction, piece.bytes, piece.parts));
            }
        }
        return lines;
    }

    /// Runs the passes, and gives each turn's queue and the turns that it waits for.
    Lines routes() {
        steps();
        const auto after = [](const Routing::Waits& waits, bool follows_start) {
            std::string text = follows_start ? " start" : "";
            for (const std::uint32_t turn : waits) text += turn == 0 ? "" : fmt::format(" {}", turn);
            return text.empty() ? text : " after" + text;
        };
        Lines lines;
        for (const Routing::Turn& turn : graph.routing.turns) {
            const Lines names{"upload", "run", "download"};
            const std::size_t queue = index_of(turn.queue);
            lines.push_back((queue < names.size() ? names[queue] : fmt::format("side {}", queue - names.size())) +
                            after(turn.waits, turn.follows_start));
        }
        lines.push_back("end" + after(graph.routing.closing, false));
        return lines;
    }

    Lines steps_to_upload(const Transfer& one) {
        graph.clear();
        add_copy<command::Upload>({one});
        return steps();
    }

    const Piece& first_piece() { return graph[0].host_copy()->pieces.front(); }

    Kernel kernel;
    CommandGraph graph;
    PinnedRanges pinned;
    DeviceLimits limits{.compute_units = 1};
    Spread spread;
};

} // namespace

TEST_CASE_METHOD(GraphRig, "an upload runs through padding, but never over bytes that another copy may own") {
    add_copy<command::Upload>({transfer(128, 5000, 100, 28), transfer(0, 1000, 100), transfer(256, 9000, 10)});
    CHECK(steps() == Lines{"up 228 in 2", "up 10 in 1"});
}

TEST_CASE_METHOD(GraphRig, "thinning the edges keeps every order, and leaves a chain one edge a link") {
    constexpr std::size_t size = 60;
    const auto ancestors = [&] {
        std::vector<std::bitset<size>> all(size);
        for (CommandIndex index = 0; index < size; ++index) {
            for (const CommandIndex earlier : graph[index].after) (all[index] |= all[earlier]).set(earlier);
        }
        return all;
    };
    const unsigned seed = GENERATE(range(0U, 20U));
    const bool is_chain = seed % 4 == 0;
    std::mt19937 random(seed);
    for (CommandIndex index = 0; index < size; ++index) {
        CommandEdges after;
        for (std::size_t edges = index == 0 ? 0 : random() % 4; edges > 0; --edges)
            after.push_back(static_cast<CommandIndex>(random() % index));
        if (is_chain && index != 0) after.push_back(index - 1);
        add(command::Launch(), index, after);
    }
    graph.sort();
    const auto before = ancestors();
    graph.thin_edges();
    CHECK(ancestors() == before);
    if (is_chain) CHECK(std::ranges::all_of(graph.commands, [](const Command& one) { return one.after.size() <= 1; }));
}

TEST_CASE_METHOD(GraphRig, "a download bridges a small gap and not a large one") {
    add_copy<command::Download>({transfer(0, 1000, 12), transfer(128, 1012, 12), transfer(MiB, 1024, 12)});
    CHECK(steps() == Lines{"down 140 in 2", "down 12 in 1"});
    CHECK(graph.routing.turns[0].queue == Queue::run);
}

TEST_CASE_METHOD(GraphRig, "downloads of the same host bytes land in their order, wherever their copies lie") {
    const auto repeat = [](Transfer transfer) {
        transfer.needs_staging = transfer.is_repeat = true;
        return transfer;
    };
    add_copy<command::Download>({transfer(512, 1008, 8), repeat(transfer(256, 1000, 32)), transfer(600, 2000, 4),
                                 repeat(transfer(288, 1004, 16))});
    CHECK(steps() == Lines{"down 92 in 2", "down 32 in 1", "down 16 in 1"});
}

TEST_CASE_METHOD(GraphRig, "rectangles that fill each other's gaps go as one run") {
    const auto columns = [](std::uint64_t first, std::uint64_t width) {
        return Transfer{{3, first}, pointer_to(1000 + first), 10 * width, 0, false, false, 10, 16, 16};
    };
    const std::uint64_t width = GENERATE(12, 8);
    add_copy<command::Upload>({columns(4, width), columns(0, 4)});
    CHECK(steps() == (width == 12 ? Lines{"up 160 in 1"} : Lines{"up 40 in 10", "up 80 in 10"}));
}

TEST_CASE_METHOD(GraphRig, "a big range goes in pieces, unless it is pinned") {
    const Transfer big = transfer(0, 1U << 30U, 2 * piece_bytes + 5);
    CHECK(steps_to_upload(big) == Lines{"up 4194304 in 1", "up 4194304 in 1", "up 5 in 1"});
    CHECK(graph.routing.turns[0].queue == Queue::upload);
    pinned.add(1U << 30U, 2 * piece_bytes + 4);
    CHECK(steps_to_upload(big) == Lines{"up 8388612 direct", "up 1 in 1"});
    pinned.remove(1U << 30U);
    pinned.add(1U << 30U, 2 * piece_bytes + 5);
    CHECK(steps_to_upload(big) == Lines{"up 8388613 direct"});
}

TEST_CASE_METHOD(GraphRig, "a tile is one rectangular copy from pinned memory, and is otherwise packed row by row") {
    Transfer tile{.device = {3, 0},
                  .host = pointer_to(MiB),
                  .bytes = 128 * KiB,
                  .rows = 128,
                  .host_pitch = 4 * KiB,
                  .device_pitch = KiB};
    CHECK(steps_to_upload(tile) == Lines{"up 131072 in 128"});
    CHECK(first_piece().rows == 1);
    tile.device_pitch = 2 * KiB;
    CHECK(steps_to_upload(tile) == Lines{"up 131072 in 128"});
    CHECK(first_piece().rows == 128);
    pinned.add(MiB, MiB);
    CHECK(steps_to_upload(tile) == Lines{"up 131072 direct"});
    CHECK(first_piece().host_pitch == 4 * KiB);
}

TEST_CASE_METHOD(GraphRig, "tasks fuse within a level, and a move comes between the levels") {
    add_copy<command::Upload>({});
    for (const std::uint32_t level : {2, 4, 2, 4, 6}) add_task(level);
    add(command::Move{{{{3, 0}, {3, 512}, {4}}}}, 3);
    CHECK(steps() == Lines{"up 32 in 1", "launch 1 x2", "move", "launch 2 x2", "launch 5 x1"});
    const auto row = [&](std::size_t index) { return static_cast<int>(graph.table.at(8 * index)); };
    CHECK(std::vector{row(0), row(1), row(2), row(3)} == std::vector{1, 3, 2, 4});
    CHECK(graph.doer_of(3) == 1);
}

TEST_CASE_METHOD(GraphRig, "with no flat form, tasks with another arena or ND-range do not share a launch") {
    graph.commands.reserve(5);
    const command::Launch first = add_task(2);
    add_task(2, {}, 4);
    command::Launch& wider = add_task(2);
    wider.shape.global[0] = 2;
    add_task(2);
    add_task(2).is_trial = true;
    CHECK_HOLDS(std::string(why_not_fused(first, wider)), "their ND-ranges differ");
    CHECK(steps() == Lines{"launch 0 x2", "launch 1 x1", "launch 2 x1", "launch 4 x1"});
}

TEST_CASE_METHOD(GraphRig, "small tasks of any size, rank and offset share a flat launch") {
    add_sized_task({8, 1, 1});
    add_sized_task({4, 1, 2}).shape.offset = {5, 6, 7};
    add_sized_task({8, 1, 1});
    CHECK(steps() == Lines{"launch 0 x3"});
    CHECK(graph.doer_of(1) == 0);
    const Launch launch = std::get<command::Launch>(graph[0].work).at(0);
    CHECK(launch.form == Form::flat);
    CHECK(launch.shape == LaunchShape{{24, 1, 1}, {4, 1, 1}, 3});

    const auto last = reinterpret_cast<const FlatEntry*>(graph.table.data())[5];
    CHECK(last.group == 1U << 20U);
    FlatRange range{};
    std::memcpy(&range, &graph.table.at(last.range_at), sizeof range);
    CHECK(range.begin == std::array{5U, 6U, 7U});
    CHECK(range.end == std::array{9U, 7U, 9U});
    CHECK(graph.table.at(last.range_at + sizeof range) == std::byte{1});
}

TEST_CASE_METHOD(GraphRig, "a flat launch leaves out other work-groups, large tasks, floods and what is to be timed") {
    graph.commands.reserve(6);
    const command::Launch first = add_sized_task({8, 1, 1});
    CHECK_HOLDS(std::string(why_not_fused(first, add_sized_task({8, 1, 1}, 8))), "their work-groups differ");
    CHECK(why_not_fused(first, add_sized_task({4, 1025, 1})).empty());
    command::Launch& flood = add_sized_task({4, 2, 1});
    flood.rows.resize(std::size_t{8} * (flood.tasks = 3000));
    add_sized_task({12, 1, 1}).timed_from = 1;
    add_sized_task({4, 1024, 1});
    CHECK(steps() == Lines{"launch 0 x2", "launch 1 x1", "launch 2 x1", "launch 3 x3000", "launch 4 x1"});
}

TEST_CASE_METHOD(GraphRig, "tasks whose table would not fit are launched one by one, each in its own range") {
    add_sized_task({8, 1, 1});
    add_sized_task({400, 1, 1});
    graph.sort();
    fuse_launches(graph, {1, 0}, 512);
    std::vector<std::size_t> items;
    graph.for_each<command::Launch>([&](const command::Launch& launch) {
        for (std::uint32_t i = 0; i < launch.launches(); ++i)
            items.push_back(launch.at(i).shape.items() * launch.at(i).tasks);
    });
    CHECK(items == std::vector<std::size_t>{8, 400});
    CHECK(graph.table.empty());
}

TEST_CASE_METHOD(GraphRig, "tasks that alternate between sizes of local memory fuse by size") {
    kernel.signature.parameters.emplace_back().space = AddressSpace::local;
    for (const std::uint64_t bytes : {4, 8, 4, 8}) add_task(2).operands.push_back({{}, bytes});
    CHECK(steps() == Lines{"launch 0 x2", "launch 1 x2"});
}

TEST_CASE_METHOD(GraphRig, "an edge between queues becomes a wait, unless an earlier wait covers it") {
    const CommandIndex upload = add_copy<command::Upload>({transfer(0, MiB, MiB)});
    add_task(2, {upload});
    add_task(4, {upload, 1});
    add_copy<command::Download>({transfer(0, MiB, MiB)}, 5, {upload, 2});
    add_copy<command::Upload>({transfer(MiB, 2 * MiB, MiB)}, 6, {upload});
    CHECK(routes() == Lines{"upload", "run after 1", "run", "download after 1 3", "upload", "end after 5"});
    CHECK_FALSE(graph.routing.turns[1].is_awaited);
    CHECK(graph.routing.turns[2].is_awaited);
}

TEST_CASE_METHOD(GraphRig, "narrow launches that do not fuse run side by side, and a chain keeps to its queue") {
    kernel.signature.is_rewritten = false;
    add_task(2);
    add_task(2);
    add_task(2).shape.global = {4096, 1, 1};
    add_task(4, {1});
    add_task(6, {2, 3});
    CHECK(routes() == Lines{"run", "run", "run", "run", "run", "end"});
    spread.takes_launches = true;
    CHECK(routes() == Lines{"run", "side 0 after start", "run", "side 0", "side 0 after 3", "end after 5"});
    spread.overtakes = true;
    CHECK(routes() == Lines{"side 1", "side 2", "run", "side 2", "side 2 after 3", "end after 1 5"});
}

TEST_CASE_METHOD(GraphRig, "launches whose work-groups wait for each other, or that share variables, take turns") {
    kernel.signature.is_rewritten = false;
    kernel.signature.may_await_groups = true;
    for (const std::size_t items : {128, 128, 64}) add_task(2).shape = {{items, 1, 1}, {64, 1, 1}};
    spread.takes_launches = spread.overtakes = true;
    CHECK(routes() == Lines{"run", "run", "side 0", "end after 3"});
    kernel.signature.shares_variables = true;
    CHECK(routes() == Lines{"run", "run", "run", "end"});
}

TEST_CASE_METHOD(GraphRig, "independent native calls run side by side only if they ask for it") {
    const auto native = native_function([](const OpenClQueue& /*queue*/) {});
    kernel.native = native.get();
    for (int i = 0; i < 2; ++i) {
        command::Call call;
        call.kernel = &kernel;
        add(std::move(call), 2);
    }
    spread.takes_calls = true;
    CHECK(routes() == Lines{"run", "run", "end"});
    native->is_concurrent = true;
    CHECK(routes() == Lines{"run", "side 0 after start", "end after 2"});
}

TEST_CASE("the devices are the GPUs by default, else the others, or those that the setting names") {
    using Indices = std::vector<std::size_t>;
    const DeviceInfo pocl{"pthread-haswell", "Portable Computing Language", DeviceInfo::Kind::cpu, 0, "OpenCL"};
    const DeviceInfo card{"NVIDIA H200", "NVIDIA CUDA", DeviceInfo::Kind::gpu, 0, "OpenCL+CUDA"};
    const DeviceInfo cuda_only{"NVIDIA H200", "CUDA", DeviceInfo::Kind::gpu, 0, "CUDA"};
    CHECK(choose_devices({pocl, card}, "") == Indices{1});
    CHECK(choose_devices({pocl, cuda_only}, "") == Indices{1, 0});
    CHECK(choose_devices({pocl}, "") == Indices{0});
    CHECK(choose_devices({}, "").empty());
    CHECK(choose_devices({pocl, card}, "h200, cpu,1") == Indices{1, 0});
    CHECK(choose_devices({pocl, card}, "portable") == Indices{0});
    CHECK(choose_devices({cuda_only, pocl}, "opencl") == Indices{1});
    CHECK_HOLDS(test::message_of<UsageError>([&] { choose_devices({pocl}, "gpu"); }), "has only [0] pthread-haswell");
    CHECK_THROWS_AS(choose_devices({pocl, card}, "200"), UsageError);
}

} // namespace pass_test
