// The functions that need no module: the library's version, code pages, and the fuzzer.

#ifndef SCRIPTLIFT_LIBRARY_HPP
#define SCRIPTLIFT_LIBRARY_HPP

#include <string>
#include <string_view>
#include <vector>

#include "error.hpp"

namespace scriptlift {

/// Returns the library's version, such as `0.1.0`.
inline const char *library_version() noexcept { return sl_version(); }

/// Converts a script's text to UTF-8, from the Windows code page 1250, 1251, 1252 or 65001.
inline std::string decode_code_page(std::string_view text, uint32_t code_page) {
    sl_bytes utf8;
    check(sl_decode(bytes(text), code_page, &utf8));
    return detail::copy_text(utf8);
}

namespace diagnostics {

/// A random program on which the interpreter and native code disagree.
struct Finding {
    std::string description;
    /// The listing of the program after shrinking. `scriptlift diff` can run it again.
    std::string listing;
};

/// The totals and the findings of one call of fuzz().
struct FuzzReport {
    uint64_t cases;
    uint64_t instructions;
    uint64_t native_instructions;
    std::vector<Finding> findings;
};

/// Runs random scripts in the interpreter and as native code, and compares the two. It throws
/// unless the library was built with the feature `fuzz`.
inline FuzzReport fuzz(const sl_fuzz_options &options) {
    sl_fuzz_report report;
    check(sl_fuzz(&options, &report));
    const auto copy = [](const sl_finding &finding) {
        return Finding{detail::copy_text(finding.description), detail::copy_text(finding.listing)};
    };
    return {report.cases, report.instructions, report.native_instructions,
            detail::copy_list(report.findings, copy)};
}

} // namespace diagnostics

} // namespace scriptlift

#endif
