// A periodic stencil on boxes with ghost cells, whose faces are named as boxes or packed by the program's own kernels.

#include "Workloads.h"
#include "peers/Science.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace bench {
namespace {

class Boxes final : public Problem {
public:
    /// A cube of `boxes` each way, which have `side` cells each way. A run is `sweeps` sweeps, an even number.
    Boxes(ceria::TaskManager& manager, std::size_t boxes, std::size_t side, std::size_t sweeps)
        : manager_(manager), boxes_(boxes), side_(side), start_(cube(boxes * side)) {
        for (std::size_t box = 0; box < cube(boxes); ++box) {
            for (Field& field : fields_) field.push_back(manager.allocate<std::uint32_t>(cube(side + 2)));
            faces_.push_back(manager.allocate<std::uint32_t>(6 * side * side));
        }
        fill(start_, 1);
        end_ = start_;
        for (std::size_t sweep = 0; sweep < sweeps; ++sweep) end_ = relaxed(end_);
    }

    void reset() override {
        for (std::size_t box = 0; box < cube(boxes_); ++box) {
            {
                const auto cells = fields_[0][box].write();
                std::ranges::fill(cells, 0);
                for_each_cell(box, [&](std::size_t own, std::size_t in_all) { cells[own] = start_[in_all]; });
            }
            fields_[0][box].prefetch(ceria::gpu(0));
        }
        manager_.wait_all();
    }

    [[nodiscard]] bool solved() const override {
        bool is_right = true;
        for (std::size_t box = 0; box < cube(boxes_); ++box) {
            const auto cells = fields_[0][box].read();
            for_each_cell(box, [&](std::size_t own, std::size_t in_all) { is_right &= cells[own] == end_[in_all]; });
        }
        return is_right;
    }

    void two_sweeps_by_copies() { two_sweeps(&Boxes::copy_faces); }
    void two_sweeps_by_kernels() { two_sweeps(&Boxes::pack_faces); }

private:
    using Field = std::vector<ceria::Buffer<std::uint32_t>>;
    using Point = std::array<std::size_t, 3>;

    static std::size_t cube(std::size_t side) { return side * side * side; }
    static Point point_of(std::size_t index, std::size_t side) {
        return {index % side, index / side % side, index / side / side};
    }
    static std::size_t index_of(const Point& point, std::size_t side) {
        return (point[2] * side + point[1]) * side + point[0];
    }
    /// In a periodic cube. The faces are numbered as the kernels do.
    static std::size_t across(std::size_t index, std::size_t face, std::size_t side) {
        Point point = point_of(index, side);
        point[face / 2] = (point[face / 2] + (face % 2 == 1 ? 1 : side - 1)) % side;
        return index_of(point, side);
    }

    [[nodiscard]] std::vector<std::uint32_t> relaxed(const std::vector<std::uint32_t>& old) const {
        constexpr std::array<std::uint32_t, 6> weights{2, 3, 5, 7, 11, 13};
        std::vector<std::uint32_t> next = old;
        for (std::size_t cell = 0; cell < old.size(); ++cell) {
            for (std::size_t face = 0; face < 6; ++face)
                next[cell] += weights[face] * old[across(cell, face, boxes_ * side_)];
        }
        return next;
    }

    template <class Visit>
    void for_each_cell(std::size_t box, Visit visit) const {
        const Point corner = point_of(box, boxes_);
        for (std::size_t cell = 0; cell < cube(side_); ++cell) {
            const auto [x, y, z] = point_of(cell, side_);
            visit(index_of({x + 1, y + 1, z + 1}, side_ + 2),
                  index_of({corner[0] * side_ + x, corner[1] * side_ + y, corner[2] * side_ + z}, boxes_ * side_));
        }
    }

    [[nodiscard]] auto layer(const ceria::Buffer<std::uint32_t>& cells, std::size_t axis, std::size_t depth) const {
        ceria::Extent corner{1, 1, 1};
        ceria::Extent size{side_, side_, side_};
        corner.sizes[axis] = depth;
        size.sizes[axis] = 1;
        return ceria::box(cells, {side_ + 2, side_ + 2, side_ + 2}, corner, size);
    }

    void copy_faces(const Field& field) {
        for (std::size_t box = 0; box < field.size(); ++box) {
            for (std::size_t face = 0; face < 6; ++face) {
                const bool is_high = face % 2 == 1;
                manager_
                    .create_copy(layer(field[across(box, face, boxes_)], face / 2, is_high ? 1 : side_),
                                 layer(field[box], face / 2, is_high ? side_ + 1 : 0))
                    .set_cpu(ceria::gpu(0))
                    .spawn();
            }
        }
    }

    void pack_faces(const Field& field) {
        for (std::size_t box = 0; box < field.size(); ++box) {
            manager_.create_task(Science::gather_faces, side_, ceria::in(field[box]), ceria::overwrite(faces_[box]))
                .NDrange({side_, side_})
                .set_cpu(ceria::gpu(0))
                .spawn();
        }
        for (std::size_t box = 0; box < field.size(); ++box) {
            const auto facing = [&](std::size_t face) {
                return faces_[across(box, face, boxes_)].slice((face ^ 1U) * side_ * side_, side_ * side_);
            };
            manager_
                .create_task(Science::fill_ghosts, side_, ceria::in(facing(0)), ceria::in(facing(1)),
                             ceria::in(facing(2)), ceria::in(facing(3)), ceria::in(facing(4)), ceria::in(facing(5)),
                             ceria::inout(field[box]))
                .NDrange({side_, side_})
                .set_cpu(ceria::gpu(0))
                .spawn();
        }
    }

    void two_sweeps(void (Boxes::*exchange)(const Field&)) {
        for (const std::size_t from : {0, 1}) {
            (this->*exchange)(fields_[from]);
            for (std::size_t box = 0; box < cube(boxes_); ++box) {
                manager_
                    .create_task(Science::relax, side_, ceria::in(fields_[from][box]),
                                 ceria::inout(fields_[1 - from][box]))
                    .NDrange({side_, side_, side_})
                    .set_cpu(ceria::gpu(0))
                    .spawn();
            }
        }
    }

    ceria::TaskManager& manager_;
    std::size_t boxes_;
    std::size_t side_;
    std::vector<std::uint32_t> start_;
    std::vector<std::uint32_t> end_;
    std::array<Field, 2> fields_;
    Field faces_;
};

} // namespace

Rows halos(const Settings& settings) {
    const std::size_t boxes = settings.size(6, 3);
    const std::size_t side = settings.size(16, 4);
    const std::size_t steps = settings.size(10, 2);
    CeriaOnDevice ceria;
    ceria::TaskManager& manager = ceria.manager();
    manager.gpu_register_task(Science::relax, science_file, "relax");
    manager.gpu_register_task(Science::gather_faces, science_file, "gather_faces");
    manager.gpu_register_task(Science::fill_ghosts, science_file, "fill_ghosts");

    Boxes named(manager, boxes, side, 2 * steps);
    Boxes packed(manager, boxes, side, 2 * steps);
    const auto by_copies = [&] { named.two_sweeps_by_copies(); };
    const auto by_kernels = [&] { packed.two_sweeps_by_kernels(); };
    const std::vector contenders{
        in_steps("Ceria, faces as boxes", named, manager, steps, by_copies),
        in_steps("Ceria, own packing", packed, manager, steps, by_kernels),
        in_steps("Ceria, faces as boxes, recorded", named, manager, steps, recorded(manager, by_copies)),
        in_steps("Ceria, own packing, recorded", packed, manager, steps, recorded(manager, by_kernels))};
    Row row{fmt::format("A stencil on {} boxes of {} cells each way", boxes * boxes * boxes, side), ceria.device().name,
            "ms for two sweeps", race(contenders, settings.repeats, milliseconds)};
    for (const std::size_t natural : {0, 2})
        row.want_at_most(contenders[natural].name, 1.5, contenders[natural + 1].name, ceria.on_gpu());
    return {row};
}

} // namespace bench
