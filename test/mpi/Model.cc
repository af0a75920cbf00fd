// Every rank draws the same random program, spawns it, and interprets all of it serially. They must agree on each
// element and mark, on which tasks ran and where, on which waits throw, and on every byte that is sent.

#include "Check.h"

#include <algorithm>
#include <array>
#include <deque>
#include <numeric>
#include <optional>
#include <random>
#include <stdexcept>
#include <vector>

namespace test {
namespace {

using namespace ceria;
using Word = std::uint32_t;
using Input = Tile<const Word>;
using Output = Tile<Word>;

enum Command { Scale, Unregistered };

/// Two halves stand for the map x → ax + b. Composing them is associative, but does not commute.
Word compose(Word first, Word second) {
    return (first >> 16) * (second >> 16) << 16 | (((first & 0xffff) * (second >> 16) + second) & 0xffff);
}
constexpr Word identity_map = 1 << 16;

void scale(Word factor, std::span<const Word> from, std::span<Word> to) {
    for (std::size_t i = 0; i < to.size(); ++i) to[i] = to[i] * factor + from[i];
}

/// The task of the random programs. Its outputs depend on every element that it reads.
void mix(Word seed, bool keeps, Input left, Input right, Output output, Output share) {
    for (const Input input : {left, right}) {
        for (std::size_t row = 0; row < input.rows(); ++row) {
            for (const Word word : input.row(row)) seed = seed * 31 + word;
        }
    }
    for (std::size_t row = 0; row < output.rows(); ++row) {
        for (Word& word : output.row(row)) word = (keeps ? word * 7 : 0) + (seed = seed * 69069 + 1);
    }
    for (std::size_t row = 0; row < share.rows(); ++row) {
        for (Word& word : share.row(row)) word = (seed = seed * 69069 + 1) | identity_map;
    }
}

/// What the interpreter knows of an element.
struct Cell {
    int owner = 0;
    unsigned holders = ~0U; ///< A bit for each rank that has a valid copy.
    bool is_written = false;
    bool is_marked = false;
    std::vector<int> readers = {}; ///< Those that were sent theirs, in order.
};

struct Array {
    mpi::Buffer<Word> buffer;
    std::vector<Word> words;
    std::vector<Cell> cells;
};

/// A tile of an Array. One row is a run.
struct Region {
    Array* array;
    std::size_t ld;
    std::size_t row;
    std::size_t col;
    std::size_t rows;
    std::size_t cols;

    [[nodiscard]] std::size_t size() const { return rows * cols; }
    [[nodiscard]] auto real() const { return tile(array->buffer, ld, row, col, rows, cols); }
    [[nodiscard]] Output serial() const { return tile(array->words, ld, row, col, rows, cols); }
    [[nodiscard]] mpi::Buffer<Word> slice() const { return array->buffer.slice(col, cols); }

    [[nodiscard]] std::vector<Cell*> cells() const {
        std::vector<Cell*> all(size());
        for (std::size_t i = 0; i < size(); ++i) all[i] = &array->cells[(row + i / cols) * ld + col + i % cols];
        return all;
    }
    [[nodiscard]] bool is_marked() const { return std::ranges::any_of(cells(), &Cell::is_marked); }
    [[nodiscard]] std::optional<int> first_owner() const {
        return size() == 0 ? std::nullopt : std::optional(cells().front()->owner);
    }
    [[nodiscard]] bool has_one_owner() const {
        return std::ranges::count(cells(), first_owner().value_or(0), &Cell::owner) == std::ssize(cells());
    }
    [[nodiscard]] bool meets(const Region& other) const {
        const std::vector<Cell*> own = cells();
        return std::ranges::find_first_of(own, other.cells()) != own.end();
    }
};

class Trial {
public:
    Trial(mpi::Cluster& cluster, std::uint64_t seed, bool uses_device)
        : cluster_(cluster), random_(seed), uses_device_(uses_device), has_failures_(seed % 2 == 1),
          traffic_(cluster.traffic()) {
        for (std::size_t count = 1 + below(3); count > 0; --count) add_array();
    }

    void run() {
        for (std::size_t calls = 10 + below(120); calls > 0; --calls) {
            const std::size_t kind = below(40);
            if (kind == 0) {
                expect_wait([&] { cluster_.wait_all(); });
            } else if (kind == 1) {
                gather(any_run());
            } else if (kind == 2) {
                scatter(any_run());
            } else if (kind == 3) {
                drop_copies(any_region());
            } else if (kind < 12) {
                spawn_scale();
            } else {
                spawn_mix();
            }
        }
        // Each longest run that is all marked, or not marked at all.
        for (Array& array : arrays_) {
            for (std::size_t first = 0, end = 1; first < array.cells.size(); first = end++) {
                while (end < array.cells.size() && array.cells[end].is_marked == array.cells[first].is_marked) ++end;
                gather({&array, array.cells.size(), 0, first, 1, end - first});
            }
        }
    }

private:
    std::size_t below(std::size_t end) { return random_() % end; }
    int any_rank() { return static_cast<int>(below(cluster_.size())); }

    void add_array() {
        const std::size_t size = 1 + below(90);
        const std::size_t unit = 1 + below(12);
        const std::array choices{mpi::blocks(), mpi::blocks(unit), mpi::cyclic(unit), mpi::on_rank(any_rank())};
        const auto buffer = cluster_.allocate<Word>(size, choices[below(choices.size())]);
        Array& array = arrays_.emplace_back(Array{buffer, std::vector<Word>(size), std::vector<Cell>(size)});
        for (std::size_t i = 0; i < size; ++i) array.cells[i].owner = buffer.owner(i);
    }

    Region any_run() {
        Array& array = arrays_[below(arrays_.size())];
        const std::size_t size = array.words.size();
        const std::size_t first = below(size);
        return {&array, size, 0, first, 1, below(std::min(size - first, below(2) == 0 ? 8 : size) + 1)};
    }

    Region any_region() {
        const Region run = any_run();
        if (below(2) == 0) return run;
        const std::size_t ld = 1 + below(std::min<std::size_t>(run.ld, 9));
        const std::size_t row = below(run.ld / ld);
        const std::size_t col = below(ld);
        return {run.array, ld, row, col, 1 + below(run.ld / ld - row), 1 + below(ld - col)};
    }

    Region any_output(std::initializer_list<Region> others) {
        for (;;) {
            const Region region = any_region();
            const auto meets = [&](const Region& other) { return region.meets(other); };
            if (region.has_one_owner() && std::ranges::none_of(others, meets)) return region;
        }
    }

    Region no_region() { return {&arrays_.front(), 1, 0, 0, 1, 0}; }

    void count_transfer(int from, int to, std::size_t words) {
        if (from != to && from == cluster_.rank()) traffic_.bytes_sent += words * sizeof(Word);
        if (from != to && to == cluster_.rank()) traffic_.bytes_received += words * sizeof(Word);
    }

    void note_read(const Region& region, int reader, bool is_from_owner = false) {
        // Which of the earlier readers, counted from 1, sends an element to the next. 0 is its owner.
        constexpr std::array tree{0, 0, 1, 1, 2, 2, 3};
        for (Cell* cell : region.cells()) {
            if ((cell->holders >> reader & 1) != 0 || cell->owner == reader) continue;
            const int parent = is_from_owner ? 0 : tree.at(cell->readers.size());
            count_transfer(parent == 0 ? cell->owner : cell->readers[parent - 1], reader, 1);
            cell->holders |= 1U << reader;
            cell->readers.push_back(reader);
        }
    }

    void note_write(const Region& region, bool fails, bool lifts_marks) {
        for (Cell* cell : region.cells()) *cell = {cell->owner, 0, true, fails || (cell->is_marked && !lifts_marks)};
        must_throw_ = must_throw_ || fails;
    }

    void spawn_mix() {
        const Region left = any_region();
        const Region right = below(2) == 0 ? any_region() : no_region();
        const Region output = below(4) != 0 ? any_output({left, right}) : no_region();
        const Region target = below(3) == 0 ? any_output({left, right, output}) : no_region();
        const auto seed = static_cast<Word>(random_());
        const bool keeps = below(2) == 0;
        const bool is_empty = below(25) == 0;
        const bool throws = has_failures_ && below(25) == 0;
        const bool is_refused = has_failures_ && below(60) == 0;
        const std::optional<int> chosen =
            output.size() == 0 && below(2) == 0 ? std::optional(any_rank()) : std::nullopt;

        Record& record = records_.emplace_back();
        const auto function = [&record, throws](Word word, bool adds, Input a, Input b, Output c, Output d) {
            ++record.runs;
            if (throws) throw std::runtime_error("thrown on purpose");
            mix(word, adds, a, b, c, d);
        };
        mpi::Task task = cluster_.create_task(is_refused ? detail::Job(Unregistered) : detail::Job(function), seed,
                                              keeps, in(left.real()), in(right.real()),
                                              keeps ? inout(output.real()) : overwrite(output.real()),
                                              reduce(target.real(), compose, identity_map));
        task.set_cpu(below(4) == 0 ? IO_ANY : ANY).set_priority(static_cast<int>(below(3)) - 1);
        if (is_empty) task.NDrange({0});
        if (chosen) task.set_rank(*chosen);

        int runner = 0;
        for (const auto& rule :
             {target.first_owner(), right.first_owner(), left.first_owner(), chosen, output.first_owner()})
            runner = rule.value_or(runner);
        check(task.spawn() == runner, "a task is on another rank");

        note_read(left, runner);
        note_read(right, runner);
        count_transfer(runner, target.first_owner().value_or(runner), target.size());
        const bool starts = !is_refused && !left.is_marked() && !right.is_marked() && !(keeps && output.is_marked());
        const bool runs = starts && !is_empty;
        record.expected_runs = runs && runner == cluster_.rank() ? 1 : 0;
        if (runs) {
            std::vector<Word> share(target.size());
            mix(seed, keeps, left.serial(), right.serial(), output.serial(),
                tile(share, std::max<std::size_t>(target.cols, 1), 0, 0, share.empty() ? 0 : target.rows, target.cols));
            for (std::size_t i = 0; i < share.size(); ++i) {
                Word& word = target.serial()(i / target.cols, i % target.cols);
                word = compose(word, share[i]);
            }
        }
        const bool fails = !starts || (runs && throws);
        note_write(output, fails, runs);
        note_write(target, fails, false);
    }

    /// A kernel where there is a device, so that elements also have to leave one, and reach one.
    void spawn_scale() {
        Region from = any_run();
        Region to = any_run();
        from.cols = to.cols = std::min(from.cols, to.cols);
        if (to.cols == 0 || !to.has_one_owner() || to.meets(from)) return;
        const auto factor = static_cast<Word>(random_());
        const Where where = below(4) != 0 && uses_device_ ? GPU_ANY : CPU_ANY;
        note_read(from, cluster_.create_task(Scale, factor, in(from.slice()), inout(to.slice()))
                            .NDrange({to.cols}, {1})
                            .set_cpu(where)
                            .spawn());
        const bool is_skipped = from.is_marked() || to.is_marked();
        if (!is_skipped) scale(factor, from.serial().row(0), to.serial().row(0));
        note_write(to, is_skipped, true);
    }

    void drop_copies(const Region& region) {
        cluster_.drop_copies(region.real());
        for (Cell* cell : region.cells()) {
            cell->holders = cell->is_written ? 0 : ~0U;
            cell->readers.clear();
        }
    }

    void scatter(const Region& run) {
        const int root = any_rank();
        const std::span<Word> words = std::span(run.array->words).subspan(run.col, run.cols);
        std::iota(words.begin(), words.end(), static_cast<Word>(random_()));
        for (const Cell* cell : run.cells()) count_transfer(root, cell->owner, 1);
        note_write(run, false, true);
        expect_wait([&] { cluster_.scatter(root == cluster_.rank() ? words : std::span<Word>(), run.slice(), root); });
    }

    void gather(const Region& run) {
        const bool to_all = below(3) == 0;
        const int root = to_all ? run.first_owner().value_or(0) : any_rank();
        note_read(run, root, true);
        for (int rank = 0; to_all && rank < cluster_.size(); ++rank) count_transfer(root, rank, run.size());
        must_throw_ = must_throw_ || run.is_marked();
        expect_wait([&] {
            const std::vector<Word> words =
                to_all ? cluster_.all_gather(run.slice()) : cluster_.gather(run.slice(), root);
            const std::span<const Word> serial = std::span(run.array->words).subspan(run.col, run.cols);
            check(to_all || root == cluster_.rank() ? std::ranges::equal(words, serial) : words.empty(),
                  "wrong elements");
        });
        drop_copies(run); // Whether the root has kept a copy is its own choice.
    }

    template <class Wait>
    void expect_wait(Wait wait) {
        if (std::exchange(must_throw_, false)) {
            check_throws<mpi::RankError>("rank ", wait);
        } else {
            wait();
        }
        for (const Record& record : records_) check(record.runs == record.expected_runs, "a task ran or did not");
        records_.clear();
        if (has_failures_) return;
        check(cluster_.traffic().bytes_sent == traffic_.bytes_sent, "other bytes were sent than the stale ones");
        check(cluster_.traffic().bytes_received == traffic_.bytes_received, "other bytes were received");
    }

    struct Record {
        int runs = 0;
        int expected_runs = 0;
    };

    mpi::Cluster& cluster_;
    std::mt19937_64 random_;
    bool uses_device_;
    bool has_failures_;
    mpi::Traffic traffic_;
    std::deque<Array> arrays_;
    std::deque<Record> records_;
    bool must_throw_ = false;
};

} // namespace

void run_model(std::uint64_t first_seed, std::uint64_t programs, bool uses_device) {
    Config config = mpi::share_machine();
    config.cpu_workers = 2;
    config.zero_copy = false;
    TaskManager manager(config);
    manager.register_task(Scale, scale);
    manager.gpu_register_source(Scale, R"(
        kernel void scale(uint factor, global const uint* from, global uint* to) {
            to[get_global_id(0)] = to[get_global_id(0)] * factor + from[get_global_id(0)];
        })",
                                "scale");
    for (std::uint64_t seed = first_seed; seed < first_seed + programs; ++seed) {
        subject = "the program of seed " + std::to_string(seed);
        mpi::Cluster cluster(manager);
        Trial(cluster, seed, uses_device).run();
    }
    check(!uses_device || manager.stats().bytes_downloaded > 0, "nothing came from a device");
}

} // namespace test
