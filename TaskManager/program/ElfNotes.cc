#include "program/ElfNotes.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <span>
#include <utility>

namespace ceria::detail {
namespace {

struct NoteSearch {
    ElfNote::Type type;
    const std::function<bool(std::string_view)>& is_wanted;
    std::vector<ElfNote> found = {};
    std::exception_ptr error = {};

    /// The loader holds its lock meanwhile, so the module stays mapped, and no exception may leave.
    static int visit(dl_phdr_info* module, std::size_t /*size*/, void* self) {
        NoteSearch& search = *static_cast<NoteSearch*>(self);
        try {
            for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
                if (segment.p_type != PT_NOTE) continue;
                // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
                const auto* const start = reinterpret_cast<const char*>(module->dlpi_addr + segment.p_vaddr);
                search.read_notes({start, segment.p_memsz}, segment.p_align == 8 ? 8 : 4, module->dlpi_name);
            }
            return 0;
        } catch (...) {
            search.error = std::current_exception();
            return 1;
        }
    }

    void read_notes(std::string_view notes, std::size_t alignment, std::string_view module) {
        const auto padded = [&](std::size_t size) { return (size + alignment - 1) / alignment * alignment; };
        ElfW(Nhdr) header;
        while (notes.size() >= sizeof header) {
            std::memcpy(&header, notes.data(), sizeof header);
            const std::size_t start = padded(sizeof header + header.n_namesz);
            if (start + header.n_descsz > notes.size()) return;
            const std::string_view owner = notes.substr(sizeof header, header.n_namesz);
            if (ElfNote::Type{header.n_type} == type && owner.substr(0, owner.find('\0')) == embedded_note_owner)
                consider(notes.substr(start, header.n_descsz), module);
            notes.remove_prefix(std::min(padded(start + header.n_descsz), notes.size()));
        }
    }

    void consider(std::string_view note, std::string_view module) {
        const std::string_view name = note.substr(0, note.find('\0'));
        if (!is_wanted(name)) return;
        found.push_back({type, std::string(name),
                         std::string(note.substr(name.size() + 1, note.size() - name.size() - 2)),
                         std::string(module.empty() ? "the program" : module)});
    }
};

} // namespace

std::vector<ElfNote> find_notes(ElfNote::Type type, const std::function<bool(std::string_view)>& is_wanted) {
    NoteSearch search{type, is_wanted};
    dl_iterate_phdr(&NoteSearch::visit, &search);
    if (search.error) std::rethrow_exception(search.error);
    return std::move(search.found);
}

} // namespace ceria::detail
