#include "Site.h"

#include "Text.h"

#include <array>
#include <cstdint>
#include <string>
#include <unordered_set>

namespace ceria::python {

namespace {

/// An instruction that has called. Finding its line takes longer than spawning a task.
struct Caller {
    PyObject* code = nullptr; ///< A counted reference, so that no other code gets its address.
    int instruction = 0;
    bool is_in_package = false;
    Site site;
};

const char* lasting_name_of(nb::handle file) {
    static auto& names = *new std::unordered_set<std::string>;
    return names.insert(text_of(file)).first->c_str();
}

Caller caller_in(PyFrameObject* frame) {
    static std::array<Caller, 256> recent; // Under the GIL.
    nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    const int instruction = PyFrame_GetLasti(frame);
    Caller& slot = recent[(reinterpret_cast<std::uintptr_t>(code.ptr()) / 16 + instruction / 2) % recent.size()];
    if (slot.code == code.ptr() && slot.instruction == instruction) return slot;

    const bool is_in_package = nb::steal(PyFrame_GetGlobals(frame)).attr("get")("__package__").equal(nb::str("ceria"));
    const Site site{lasting_name_of(code.attr("co_filename")), PyFrame_GetLineNumber(frame)};
    const nb::object replaced = nb::steal(slot.code);
    return slot = {code.release().ptr(), instruction, is_in_package, site};
}

} // namespace

Site callers_site() {
    nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
    while (frame.is_valid()) {
        auto* const current = reinterpret_cast<PyFrameObject*>(frame.ptr());
        if (const Caller caller = caller_in(current); !caller.is_in_package) return caller.site;
        frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(current)));
    }
    return {};
}

} // namespace ceria::python
