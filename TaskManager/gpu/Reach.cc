#include "gpu/Reach.h"

#include <cstring>

namespace ceria::detail {

namespace {

class ReachFinder {
public:
    ReachFinder(const CommandGraph& graph, std::size_t step, const std::function<void(const Reach&)>& visit)
        : graph_(graph), step_(step), visit_(visit) {}

    void operator()(const command::Join& /*join*/) const {}
    void operator()(const command::Upload& upload) const { visit_piece(upload.pieces[step_], true); }
    void operator()(const command::Download& download) const { visit_piece(download.pieces[step_], false); }
    void operator()(const command::Fill& fill) const { visit_rows(fill.runs[step_].to, fill.runs[step_].bytes, true); }

    void operator()(const command::Move& move) const {
        const auto& [to, from, rect, peer] = move.runs[step_];
        if (peer == command::Move::Run::no_peer) visit_rows(from, rect.width, false, rect.rows, rect.from_pitch);
        visit_rows(to, rect.width, true, rect.rows, rect.to_pitch);
    }

    void operator()(const command::Invocation& invocation) const {
        const Signature& kernel = invocation.kernel->signature;
        for (std::size_t i = 0; step_ == 0 && i < kernel.parameters.size(); ++i) {
            const KernelParameter& parameter = kernel.parameters[i];
            if (!parameter.takes_range() || parameter.space == AddressSpace::image) continue;
            const Operand& operand = invocation.operands[i];
            const std::uint32_t arena = operand.address.arena();
            for (std::size_t task = 0; task < invocation.tasks; ++task) {
                std::uint64_t offset = 0;
                std::memcpy(&offset, &invocation.rows[task * kernel.row_size + parameter.row_offset], sizeof offset);
                invocation.measured_tasks == invocation.tasks
                    ? visit_rows({arena, offset}, operand.bytes, operand.writes)
                    : visit_({{arena, offset}, {arena, DeviceAddress::last_offset}, true});
            }
        }
    }

    /// It stands for the launches of the graph's other merged commands too, which is more than it need.
    void operator()(const command::Merged& /*merged*/) const {
        graph_.for_each<command::Launch>([&](const command::Launch& launch) {
            if (launch.is_merged) (*this)(launch);
        });
    }

    void operator()(const command::Replay& replay) const {
        replay.graph->for_each<command::Launch>(*this);
        replay.graph->for_each<command::Call>(*this);
    }

private:
    void visit_piece(const Piece& piece, bool writes) const {
        visit_rows(piece.device, piece.bytes / piece.rows, writes, piece.rows, piece.device_pitch);
    }

    void visit_rows(DeviceAddress first, std::uint64_t width, bool writes, std::uint64_t rows = 1,
                    std::uint64_t pitch = 0) const {
        if (width != 0) visit_({first, first + (rows - 1) * pitch + width, writes});
    }

    const CommandGraph& graph_;
    std::size_t step_;
    const std::function<void(const Reach&)>& visit_;
};

} // namespace

void for_each_reach(const CommandGraph& graph, const Command& command, std::size_t step,
                    const std::function<void(const Reach&)>& visit) {
    std::visit(ReachFinder(graph, step, visit), command.work);
}

} // namespace ceria::detail
