#include "peers/ThreeQueues.h"

namespace bench {

ThreeQueues::ThreeQueues(const OpenCl& opencl, Transform& problem, const char* kernel)
    : problem_(problem), uploads_(opencl.queue()), kernels_(opencl.queue()), downloads_(opencl.queue()) {
    for (std::size_t i = 0; i < problem.pieces(); ++i) {
        Piece& piece =
            pieces_.emplace_back(Piece{problem.input(i), problem.output(i), opencl.buffer(problem.piece_bytes()),
                                       opencl.buffer(problem.piece_bytes()), opencl.kernel(kernel)});
        set_arguments(piece.kernel, piece.input, piece.output);
    }
}

void ThreeQueues::set_rounds(std::uint32_t rounds) {
    problem_.rounds = rounds;
    for (Piece& piece : pieces_) set_arguments(piece.kernel, piece.input, piece.output, rounds);
}

void ThreeQueues::run() {
    for (const Piece& piece : pieces_) {
        std::vector<cl::Event> uploaded(1);
        std::vector<cl::Event> computed(1);
        write(uploads_, piece.input, piece.host_input, CL_FALSE, {nullptr, uploaded.data()});
        flush(uploads_);
        launch(kernels_, piece.kernel, problem_.piece_items(), local_items, {&uploaded, computed.data()});
        flush(kernels_);
        read(downloads_, piece.output, piece.host_output, CL_FALSE, {&computed, nullptr});
        flush(downloads_);
    }
    finish(downloads_);
}

void ThreeQueues::copy_alone() {
    for (const Piece& piece : pieces_) {
        std::vector<cl::Event> uploaded(1);
        write(uploads_, piece.input, piece.host_input, CL_FALSE, {nullptr, uploaded.data()});
        flush(uploads_);
        read(downloads_, piece.input, piece.host_output, CL_FALSE, {&uploaded, nullptr});
        flush(downloads_);
    }
    finish(downloads_);
}

void ThreeQueues::upload() {
    for (const Piece& piece : pieces_) write(uploads_, piece.input, piece.host_input);
    finish(uploads_);
}

void ThreeQueues::compute() {
    for (const Piece& piece : pieces_) launch(kernels_, piece.kernel, problem_.piece_items(), local_items);
    finish(kernels_);
}

void ThreeQueues::download() {
    for (const Piece& piece : pieces_) read(downloads_, piece.output, piece.host_output);
    finish(downloads_);
}

} // namespace bench
