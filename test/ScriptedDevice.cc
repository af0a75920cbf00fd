#include "ScriptedDevice.h"

#include "ScriptedMerge.h"
#include "ScriptedNative.h"
#include "ScriptedStream.h"
#include "gpu/CommandGraph.h"
#include "gpu/FlatTable.h"
#include "gpu/SharedCard.h"
#include "graph/RoundTally.h"
#include "memory/Arenas.h"
#include "support/Bytes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <stdexcept>
#include <utility>

namespace ceria::test {

namespace {

using namespace detail;

/// Counts in `Script::live_objects` for as long as it lives.
using Life = std::shared_ptr<void>;

Life life_in(Script& script) {
    ++script.live_objects;
    return {nullptr, [&script](void*) { --script.live_objects; }};
}

/// Memory that starts as garbage.
struct Memory final : PinnedBlock {
    Memory(Script& script, std::size_t bytes)
        : life(life_in(script)), size(bytes), memory(std::malloc(bytes), &std::free) {
        if (bytes != 0) std::memset(memory.get(), 0xCD, bytes);
    }
    /// The program's own.
    Memory(std::byte* base, std::size_t bytes) : size(bytes), memory(base, [](void* /*base*/) {}) {}
    [[nodiscard]] std::byte* data() const override { return static_cast<std::byte*>(memory.get()); }

    Life life;
    std::size_t size;
    std::unique_ptr<void, void (*)(void*)> memory;
};

struct KernelOfScript final : Kernel {
    KernelOfScript(const ScriptedKernel& kernel, Api language) : run(kernel.run) {
        signature.name = kernel.name;
        signature.is_rewritten = true;
        signature.max_group_size = signature.max_rewritten_group_size = 256;
        signature.max_flat_group_size = language == Api::opencl ? 256 : 0;
        signature.ignores_groups = true;
        signature.part.code = kernel.name;
        signature.part.id = std::hash<std::string>()(kernel.name + std::string(name_of(language)));
        for (const char letter : kernel.parameters) {
            KernelParameter& parameter = signature.parameters.emplace_back();
            parameter.space = letter == 'p' ? AddressSpace::global : AddressSpace::value;
            parameter.declaration = letter == 'p' ? "global uint* p" : "uint v";
            parameter.type = letter == 'w' ? type_of<std::uint64_t> : type_of<std::uint32_t>;
            parameter.row_offset = std::exchange(signature.row_size, signature.row_size + 8);
        }
    }

    std::function<void(const ScriptedCall&)> run;
};

struct ModuleOfScript final : MergedModule {
    std::vector<KernelOfScript> kernels;
};

std::size_t span_of(const Rect& rect, std::size_t pitch) {
    return (rect.rows - 1) * pitch + rect.width;
}

void copy_rows(std::byte* to, const std::byte* from, const Rect& rect) {
    for (std::size_t row = 0; row < rect.rows; ++row)
        std::memcpy(to + row * rect.to_pitch, from + row * rect.from_pitch, rect.width);
}

/// The library's own kernel of that name, for `uint`. The others are missing, as on a device that lacks a type.
template <class Op>
ScriptedKernel fold_kernel(const char* name, Op op) {
    return {name, "ppvvv", [op](const ScriptedCall& call) {
                for (std::size_t i = 0; i < call.value(4); ++i) {
                    for (std::size_t copy = 0; copy < call.value(3); ++copy)
                        call.words(0)[i] = op(call.words(0)[i], call.words(1)[copy * call.value(2) + i]);
                }
            }};
}

void run_pack(const ScriptedCall& call) {
    const auto wide = [&](std::size_t index) { return call.wide(index); };
    const std::size_t word = call.value(5);
    if (wide(2) > call.items) throw std::logic_error("a pack has too few work items");
    for (std::size_t line = 0; line < wide(2) / wide(3); ++line) {
        const std::size_t z = line / call.value(4);
        const std::size_t y = line % call.value(4);
        std::byte* const to = call.arguments[0] + z * wide(7) + y * wide(6);
        const std::byte* const from = call.arguments[1] + z * wide(9) + y * wide(8);
        if ((address_of(to) | address_of(from)) % word != 0) throw std::logic_error("a pack is misaligned");
        std::memcpy(to, from, wide(3) * word);
    }
}

/// Copies a range from where it is to a loan, or back.
void copy_loan(std::byte* place, std::byte* loan, const Operand& range, bool is_returned) {
    for (std::size_t plane = 0; plane < range.planes; ++plane) {
        std::byte* const own = place + plane * range.plane_pitch;
        std::byte* const lent = loan + plane * range.kernel_plane_pitch();
        is_returned ? copy_rows(own, lent, {range.width, range.rows, range.pitch, range.kernel_pitch()})
                    : copy_rows(lent, own, {range.width, range.rows, range.kernel_pitch(), range.pitch});
    }
}

/// For elements of one word.
void run_box_copy(const ScriptedCall& call) {
    const auto field = [&](std::size_t argument, unsigned index) { return call.wide(argument) >> 16 * index & 0xFFFF; };
    const std::size_t cols = field(2, 0);
    const std::size_t rows = field(2, 1);
    for (std::size_t i = 0; i < call.wide(2) >> 32U; ++i) {
        const auto at = [&](unsigned range) -> std::uint32_t& {
            const std::size_t line = i / cols / rows * field(3, 2 * range + 1) + i / cols % rows;
            return call.words(range)[line * field(3, 2 * range) + i % cols];
        };
        at(1) = at(0);
    }
}

void run_fill(const ScriptedCall& call) {
    const std::size_t word = call.value(3);
    if (address_of(call.arguments[0]) % word != 0) throw std::logic_error("a fill is misaligned");
    for (std::size_t i = 0; i < call.value(2); ++i) std::memcpy(call.arguments[0] + i * word, call.arguments[1], word);
}

std::vector<ScriptedKernel> own_kernels() {
    return {fold_kernel("fold_sum_uint", std::plus()),
            fold_kernel("fold_min_uint", std::ranges::min),
            fold_kernel("fold_max_uint", std::ranges::max),
            {"pack", "ppvvvvvvvv", run_pack},
            {"fill_words", "pvvv", run_fill},
            {"copy_box", "ppww", run_box_copy}};
}

/// It can also be either side of a shared card.
class ScriptedDevice final : public Importer, public Exporter {
public:
    ScriptedDevice(Script& script, std::size_t index, std::string backend, ScriptedDevice* exporter = nullptr)
        : script_(script), info_{fmt::format("scripted {}", index), "script", script.kind, script.limits.memory,
                                 std::move(backend)},
          index_(index), random_(script.seed + index), other_side_(exporter) {
        if (exporter != nullptr) exporter->other_side_ = this;
    }

    [[nodiscard]] const DeviceInfo& info() const override { return info_; }
    DeviceLimits open(Api /*api*/) override {
        script_.note("open " + info_.backend);
        DeviceLimits limits = script_.limits;
        if (index_ < script_.devices_in_place) limits.works_in_place = true;
        return limits;
    }

    Program build(const KernelSource& source) override {
        const bool is_slow = source.text.find("slow") != std::string::npos;
        script_.note(is_slow ? "build slow" : source.api == Api::cuda ? "build cuda" : "build plain");
        Program program;
        for (const ScriptedKernel& kernel : script_.kernels)
            program.kernels.push_back(std::make_unique<KernelOfScript>(kernel, source.api));
        for (const ScriptedKernel& own : own_kernels()) {
            if (source.text.find(own.name) != std::string::npos)
                program.kernels.push_back(std::make_unique<KernelOfScript>(own, source.api));
        }
        return program;
    }

    std::unique_ptr<MergedModule> merge(Api api, std::span<const MergePart* const> parts) override {
        script_.note(fmt::format("merge {}", parts.size()));
        std::vector<ScriptedKernel> all = own_kernels();
        all.insert(all.end(), script_.kernels.begin(), script_.kernels.end());
        auto module = std::make_unique<ModuleOfScript>();
        for (const MergePart* part : parts) {
            if (part->code == script_.unmergeable_kernel) throw BuildError("the script does not merge that kernel");
            module->kernels.emplace_back(*std::ranges::find(all, part->code, &ScriptedKernel::name), api);
        }
        return module;
    }

    std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes) override {
        script_.note(fmt::format("pin {}", bytes));
        return std::make_unique<Memory>(script_, bytes);
    }

    std::unique_ptr<PinnedBlock> pin_in_place(std::byte* /*host*/, std::size_t bytes) override {
        if (!script_.pins_in_place) return nullptr;
        script_.note(fmt::format("register {}", bytes));
        return std::make_unique<Memory>(script_, 0);
    }

    void resize_arena(std::uint32_t arena, std::uint64_t bytes) override {
        script_.note(fmt::format("arena {}", bytes));
        const std::uint64_t held =
            bytes + bytes_held(arena) + (other_side_ == nullptr ? 0 : other_side_->bytes_held(0));
        const std::lock_guard lock(arenas_mutex_);
        arenas_.erase(arena);
        imports_.erase(arena);
        if (bytes == 0) return;
        if (arena >= Arenas::first_arena && held > script_.free_memory)
            throw OutOfMemory("the script has no more memory");
        arenas_.emplace(arena, std::make_shared<Memory>(script_, bytes));
    }

    Interop* interop(Api api) override { return runs(info_, api) ? &interop_ : nullptr; }

    [[nodiscard]] CardId uuid() const override { return {}; }
    [[nodiscard]] std::optional<CardId> card() const override { return CardId{}; }
    [[nodiscard]] bool can_export() const override { return true; }
    [[nodiscard]] bool can_import() const override { return true; }
    void replace_arena(std::uint32_t arena, std::uint64_t bytes) override { resize_arena(arena, bytes); }
    SharedMemory export_arena(std::uint32_t arena) override { return {static_cast<int>(arena), 0}; }
    void import_arena(std::uint32_t arena, SharedMemory memory, std::uint64_t kept) override {
        const std::scoped_lock lock(arenas_mutex_, other_side_->arenas_mutex_);
        const std::shared_ptr<Memory> shared = other_side_->arenas_.at(memory.descriptor);
        if (kept != 0) std::memcpy(shared->data(), arenas_.at(arena)->data(), kept);
        arenas_[arena] = shared;
        imports_.insert(arena);
    }

    void hold(Queue queue, const std::shared_ptr<Ticket>& until) override {
        line(queue).holds.push_back(std::static_pointer_cast<Place>(until));
    }

    void upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect, TicketOut ticket) override {
        note_copy("upload", rect);
        add(queue, ticket, [this, to, from, rect] { copy_rows(at(to, span_of(rect, rect.to_pitch)), from, rect); });
    }

    void download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, TicketOut ticket) override {
        note_copy("download", rect);
        add(queue, ticket, [this, to, from, rect] { copy_rows(to, at(from, span_of(rect, rect.from_pitch)), rect); });
    }

    void copy(DeviceAddress to, DeviceAddress from, const Rect& rect) override {
        note_copy("copy", rect);
        add(Queue::run, nullptr, [this, to, from, rect] {
            copy_rows(at(to, span_of(rect, rect.to_pitch)), at(from, span_of(rect, rect.from_pitch)), rect);
        });
    }

    Device* peer_side() override { return this; }
    bool befriend(std::size_t index, Device& other) override {
        peers_[index] = dynamic_cast<ScriptedDevice*>(&other);
        return script_.has_peers && index_ >= script_.devices_in_place;
    }
    void copy_from_peer(std::size_t peer, DeviceAddress to, DeviceAddress from, const Rect& rect) override {
        note_copy("peer", rect);
        add(Queue::run, nullptr, [this, owner = peers_.at(peer), to, from, rect] {
            copy_rows(at(to, span_of(rect, rect.to_pitch)), owner->at(from, span_of(rect, rect.from_pitch)), rect);
        });
    }

    void fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) override {
        script_.note(fmt::format("fill {}", bytes));
        if (to.offset() % pattern.size() != 0 || bytes % pattern.size() != 0) throw std::logic_error("a ragged fill");
        add(Queue::run, nullptr, [this, to, bytes, unit = std::vector(pattern.begin(), pattern.end())] {
            copy_rows(at(to, bytes), unit.data(), {unit.size(), bytes / unit.size(), unit.size(), 0});
        });
    }

    /// For OpenCL its queue is a null pointer, which suits only `on_each_worker`. For CUDA, see `ScriptedNative.h`.
    std::exception_ptr call(const Launch& launch) override {
        script_.note("call");
        ScriptedWork work;
        const CudaStream worker{reinterpret_cast<CUstream_st*>(&work)};
        const auto memory_of = [&](const Operand& range) { return at(range.address, range.bytes); };
        std::exception_ptr thrown = call_native(launch, launch.kernel->api == Api::cuda ? &worker : nullptr,
                                                native_arguments(launch, memory_of));
        for (std::function<void()>& command : work) add(launch.queue, nullptr, std::move(command));
        return thrown;
    }

    bool repeat(const command::Replay& replay) override {
        const unsigned most = script_.rounds_a_batch != 0 ? script_.rounds_a_batch.load() : unsigned(random_() % 5);
        std::optional<ScriptedWork> round = most == 0 ? std::nullopt : capture(replay);
        if (!round) return false;
        script_.note("repeat");
        add(Queue::run, nullptr,
            [this, most, batch = replay.batch.value(), round = std::move(*round)] { run_batch(batch, round, most); });
        return true;
    }

    bool launch(std::size_t /*slot*/, const Launch& launch, TicketOut ticket) override {
        const bool is_original = launch.form == Form::original;
        if (launch.shape.group_size() >
            (is_original ? script_.largest_original_group : script_.largest_rewritten_group)) {
            return false;
        }
        latest_kernel_ = launch.kernel->signature.name;
        script_.note(fmt::format("launch {} x{}", latest_kernel_, launch.tasks));
        const std::vector<Operand> operands(launch.operands.begin(), launch.operands.end());
        const std::vector<std::byte> row(launch.row, launch.row + launch.kernel->signature.row_size);
        add(launch.queue, ticket, [this, launch, operands, row = row]() mutable {
            if (launch.form == Form::flat) return run_flat(launch, operands);
            // Backwards, since fused tasks may run in any order.
            for (std::size_t task = launch.tasks; task-- > 0;) {
                run_task(launch, operands, launch.shape.items(),
                         launch.tasks == 1 ? row.data() : at(launch.table + task * row.size(), row.size()));
            }
        });
        return true;
    }

    void launch_merged(const MergedLaunch& launch, TicketOut ticket) override {
        latest_kernel_ = "merged";
        script_.note(fmt::format("launch merged x{}", launch.groups));
        add(launch.queue, ticket, [this, launch] {
            const DeviceAddress start{launch.table_arena, launch.options.table_offset};
            const std::span table(at(start, 0), size_of(launch.table_arena) - start.offset());
            if (script_.drops_waits) drop_a_wait(table, launch);
            run_merged_table(table, launch, random_,
                             [&](const merged::Record& record, std::byte* row) { run_record(launch, record, row); });
        });
    }

    void return_loans() override {}

    std::shared_ptr<Ticket> mark(Queue queue) override {
        std::shared_ptr<Ticket> ticket;
        add(queue, &ticket, [] {});
        return ticket;
    }

    void drain() noexcept override {
        for (std::size_t queue = 0; queue < lines_.size(); ++queue) {
            while (other_side_ != nullptr && !lines_[queue].commands.empty()) run_next(static_cast<Queue>(queue));
        }
        for (Line& queue : lines_) {
            queue.done += queue.commands.size();
            queue.commands.clear();
            queue.holds.clear();
        }
    }

private:
    /// The end of a queue's first `count` commands.
    struct Place final : Ticket {
        Place(ScriptedDevice& device, Queue queue, std::size_t count)
            : Ticket(api_named(device.info_.backend)), device(device), queue(queue), count(count),
              kernel(device.latest_kernel_) {}

        bool has_ended() override {
            return is_hung() ? device.script_.is_hang_over.load() : was_awaited || device.script_.is_prompt;
        }
        /// Only a launch with a timeout is asked, and it is then polled and not waited for.
        bool has_begun() override {
            if (!is_hung()) wait();
            return true;
        }
        [[nodiscard]] bool is_hung() const { return !kernel.empty() && kernel == device.script_.hung_kernel; }
        void wait() override {
            if (was_awaited) return;
            device.script_.note("wait for " + kernel);
            reach();
            was_awaited = true;
        }
        void reach() const {
            while (device.line(queue).done < count) device.run_next(queue);
        }

        ScriptedDevice& device;
        Queue queue;
        std::size_t count;
        std::string kernel;
        bool was_awaited = false;
        Life life = life_in(device.script_);
    };

    struct Command {
        std::vector<std::shared_ptr<Place>> holds;
        std::function<void()> pass_fences;
        std::function<void()> run;
    };

    struct Line {
        std::deque<Command> commands;
        std::size_t done = 0;
        std::vector<std::shared_ptr<Place>> holds;
    };

    void note_copy(const char* kind, const Rect& rect) {
        script_.note(rect.rows == 1 ? fmt::format("{} {}", kind, rect.width)
                                    : fmt::format("{} {}x{}", kind, rect.rows, rect.width));
    }

    Line& line(Queue queue) { return lines_.at(static_cast<std::size_t>(queue)); }

    /// The commands of one round, in an order that suits them. Nothing if a native function throws.
    std::optional<ScriptedWork> capture(const command::Replay& replay) {
        ScriptedWork round;
        captured_ = &round;
        const std::shared_ptr<void> ends_capture(nullptr, [this](void*) { captured_ = nullptr; });
        const DeviceAddress table = replay.batch.value().merged_table;
        for (const CommandIndex index : replay.graph->order) {
            const detail::Command::Work& work = (*replay.graph)[index].work;
            if (const auto* one = std::get_if<command::Call>(&work); one != nullptr && call(one->on(Queue::run)))
                return std::nullopt;
            if (const auto* one = std::get_if<command::Merged>(&work)) {
                MergedLaunch merged = one->launch;
                merged.table_arena = table.arena();
                merged.options.table_offset += table.offset();
                launch_merged(merged, nullptr);
            }
            const auto* const one = std::get_if<command::Launch>(&work);
            for (std::uint32_t i = 0; one != nullptr && i < one->launches(); ++i) {
                if (!launch(0, one->at(i), nullptr)) return std::nullopt;
            }
        }
        return round;
    }

    void run_batch(const RoundBatch& batch, const ScriptedWork& round, std::uint64_t most) {
        RoundTally tally;
        std::memcpy(&tally, at(batch.tally, sizeof tally), sizeof tally);
        const std::span flag(at(batch.flag, batch.flag_bytes), batch.flag_bytes);
        const auto is_set = [](std::byte byte) { return byte != std::byte{0}; };
        do {
            for (const std::function<void()>& command : round) command();
            for (const auto& [to, words, value] : batch.refills) {
                if (to.offset() % Refill::word != 0) throw std::logic_error("a refill is misaligned");
                copy_rows(at(to, words * Refill::word), reinterpret_cast<const std::byte*>(&value),
                          {Refill::word, words, Refill::word, 0});
            }
        } while (++tally.rounds < std::min(tally.most, most) && std::ranges::any_of(flag, is_set));
        std::memcpy(at(batch.tally, sizeof tally), &tally, sizeof tally);
    }

    void add(Queue queue, TicketOut ticket, std::function<void()> run) {
        if (captured_ != nullptr) return captured_->push_back(std::move(run));
        Line& target = line(queue);
        std::function<void()> fences = interop_.fences();
        target.commands.push_back({std::exchange(target.holds, {}), std::move(fences), std::move(run)});
        if (queue == Queue::run) ++run_commands_;
        if (ticket != nullptr) *ticket = std::make_shared<Place>(*this, queue, target.done + target.commands.size());
        if (script_.is_prompt && queue == Queue::download) return run_next(queue);
        const auto early = random_() % 2 == 0 ? queue : static_cast<Queue>(random_() % index_of(Queue::side));
        if (!script_.is_prompt && random_() % 2 == 0 && !line(early).commands.empty()) run_next(early);
    }

    void run_next(Queue queue) {
        const Command command = std::move(line(queue).commands.front());
        line(queue).commands.pop_front();
        for (const std::shared_ptr<Place>& place : command.holds) place->reach();
        command.pass_fences();
        command.run();
        ++line(queue).done;
    }

    /// Runs each task whose work-groups are all in the table, once.
    void run_flat(const Launch& launch, const std::vector<Operand>& operands) {
        std::map<std::uint32_t, std::set<std::uint32_t>, std::greater<>> groups_by_task;
        for (std::size_t group = 0; group < launch.shape.global[0] / launch.shape.local[0]; ++group) {
            FlatEntry entry{};
            std::memcpy(&entry, at(launch.table + group * sizeof entry, sizeof entry), sizeof entry);
            if (!groups_by_task[entry.range_at].insert(entry.group).second)
                throw std::logic_error("a group runs twice");
        }
        for (const auto& [place, groups] : groups_by_task) {
            FlatRange range{};
            std::byte* const bytes = at(launch.table + place, sizeof range + launch.kernel->signature.row_size);
            std::memcpy(&range, bytes, sizeof range);
            std::size_t items = 1;
            std::size_t wanted = 1;
            for (std::size_t d = 0; d < range.end.size(); ++d) {
                items *= range.end[d] - range.begin[d];
                wanted *= (range.end[d] - range.begin[d] + launch.shape.local[d] - 1) / launch.shape.local[d];
            }
            if (groups.size() != wanted) throw std::logic_error("a task lacks a group");
            run_task(launch, operands, items, bytes + sizeof range);
        }
    }

    void run_record(const MergedLaunch& launch, const merged::Record& record, const std::byte* in_table) {
        Launch alone;
        alone.kernel = &static_cast<ModuleOfScript*>(launch.module)->kernels.at(record.kernel);
        std::vector row(in_table, in_table + alone.kernel->signature.row_size);
        std::vector<Operand> operands;
        for (const KernelParameter& parameter : alone.kernel->signature.parameters) {
            const auto base = parameter.is_buffer() ? std::size_t(std::exchange(row[parameter.row_offset + 7], {})) : 0;
            operands.push_back({{base == 0 ? 0 : launch.bases.at(base - 1), 0}});
        }
        run_task(alone, operands, std::size_t{record.global[0]} * record.global[1] * record.global[2], row.data());
    }

    void run_task(const Launch& launch, const std::vector<Operand>& operands, std::size_t items, std::byte* row) {
        ScriptedCall call;
        call.items = items;
        std::vector<std::vector<std::byte>> loans(operands.size());
        // Identical ranges share the first one's.
        const auto loan_of = [&](const Operand& range) -> std::vector<std::byte>& {
            const auto is_same = [&](const Operand& other) {
                return other.is_repacked && other.address == range.address && other.bytes == range.bytes &&
                       other.writes == range.writes && other.has_layout_of(range);
            };
            return loans[std::ranges::find_if(operands, is_same) - operands.begin()];
        };
        for (const KernelParameter& parameter : launch.kernel->signature.parameters) {
            std::byte* argument = row + parameter.row_offset;
            if (const Operand& range = operands[call.arguments.size()]; range.is_repacked && range.bytes != 0) {
                loan_of(range).resize(range.bytes);
                copy_loan(at(range.address, 0), argument = loan_of(range).data(), range, false);
            } else if (parameter.is_buffer()) {
                std::uint64_t offset = 0;
                std::memcpy(&offset, argument, sizeof offset);
                argument = at({operands[call.arguments.size()].address.arena(), offset}, 0);
            }
            call.arguments.push_back(argument);
        }
        static_cast<const KernelOfScript*>(launch.kernel)->run(call);
        for (const Operand& range : operands) {
            if (!range.is_repacked || !range.writes || range.bytes == 0) continue;
            copy_loan(at(range.address, 0), loan_of(range).data(), range, true);
        }
    }

    /// In its own arenas for ranges, but for one.
    std::uint64_t bytes_held(std::uint32_t but) {
        const std::lock_guard lock(arenas_mutex_);
        std::uint64_t held = 0;
        for (const auto& [number, memory] : arenas_)
            held += number >= Arenas::first_arena && number < DeviceAddress::first_foreign_arena && number != but &&
                            !imports_.contains(number)
                        ? memory->size
                        : 0;
        return held;
    }

    std::size_t size_of(std::uint32_t arena) {
        const std::lock_guard lock(arenas_mutex_);
        return arenas_.at(arena)->size;
    }

    std::byte* at(DeviceAddress address, std::size_t bytes) {
        if (address.arena() == 0) return pointer_to(address.offset());
        const std::lock_guard lock(arenas_mutex_);
        const Memory& arena = *arenas_.at(address.arena());
        if (address.offset() + bytes > arena.size) throw std::out_of_range("a command leaves its arena");
        return arena.data() + address.offset();
    }

    Script& script_;
    DeviceInfo info_;
    std::size_t index_;
    std::minstd_rand random_;
    ScriptedDevice* other_side_;
    std::mutex arenas_mutex_;
    std::map<std::uint32_t, std::shared_ptr<Memory>> arenas_;
    std::set<std::uint32_t> imports_;
    std::map<std::size_t, ScriptedDevice*> peers_;
    std::array<Line, queue_count> lines_;
    std::string latest_kernel_;
    ScriptedWork* captured_ = nullptr; ///< While it is set, it gets the commands in place of the queues.
    std::atomic<std::size_t> run_commands_ = 0;
    ScriptedInterop interop_{static_cast<int>(index_),
                             {[this](std::uint32_t arena, std::byte* base, std::size_t bytes) {
                                  const std::lock_guard lock(arenas_mutex_);
                                  arenas_[arena] = std::make_shared<Memory>(base, bytes);
                              },
                              [this](DeviceAddress address) { return at(address, 0); },
                              [this] {
                                  return [this, count = run_commands_.load()] {
                                      while (line(Queue::run).done < count) run_next(Queue::run);
                                  };
                              }}};
};

struct ScriptedBackend final : Backend {
    explicit ScriptedBackend(Script& script) : script(script) {}

    std::vector<std::unique_ptr<Device>> find_devices() override {
        script.note("find");
        std::vector<std::unique_ptr<Device>> devices;
        for (std::size_t i = 0; i < script.devices; ++i) {
            const std::string backend = i < script.backends.size() ? script.backends[i] : "OpenCL";
            if (backend != "OpenCL+CUDA") {
                devices.push_back(std::make_unique<ScriptedDevice>(script, i, backend));
                continue;
            }
            auto cuda = std::make_unique<ScriptedDevice>(script, i, "CUDA");
            auto opencl = std::make_unique<ScriptedDevice>(script, i, "OpenCL", cuda.get());
            devices.push_back(share_card(std::move(opencl), std::move(cuda)));
        }
        return devices;
    }

    Script& script;
};

} // namespace

std::unique_ptr<Backend> Script::backend() {
    return std::make_unique<ScriptedBackend>(*this);
}

void Script::note(const std::string& line) {
    if (on_call) on_call(line);
    const std::lock_guard lock(mutex_);
    log_.push_back(line);
}

std::vector<std::string> Script::log(std::initializer_list<std::string_view> words) const {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> lines;
    for (const std::string& line : log_) {
        const auto starts_line = [&](std::string_view word) { return line.starts_with(word); };
        if (std::any_of(words.begin(), words.end(), starts_line)) lines.push_back(line);
    }
    return lines;
}

} // namespace ceria::test
