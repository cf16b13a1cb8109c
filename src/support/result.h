// How failures travel: bad input returns an Error, a broken invariant throws std::logic_error.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

namespace warplens {

struct Error {
  std::string what;       ///< The cause.
  std::string hint = {};  ///< The remedy, when there is one.

  /// Cause and remedy on one line.
  std::string message() const { return hint.empty() ? what : what + "; " + hint; }
};

template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::move(value)) {}
  Result(Error error) : state_(std::move(error)) {}

  bool ok() const { return state_.index() == 0; }
  const Error& error() const { return std::get<1>(state_); }

  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }

 private:
  std::variant<T, Error> state_;
};

/// The result of an operation that yields no value.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_; }
  const Error& error() const { return error_.value(); }

 private:
  std::optional<Error> error_;
};

/// Checks an invariant in every build. It throws instead of aborting, so that inside a traced
/// program a bug of ours costs one kernel's trace and not the process.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error(std::string("warplens bug: ") + invariant);
}

}  // namespace warplens

/// Returns the error of a failed Status or Result from the calling function.
#define WL_TRY(expression)                                    \
  do {                                                        \
    if (auto&& wl_outcome = (expression); !wl_outcome.ok()) { \
      return wl_outcome.error();                              \
    }                                                         \
  } while (false)

#define WL_JOIN_NOW(a, b) a##b
#define WL_JOIN(a, b) WL_JOIN_NOW(a, b)

/// `WL_ASSIGN(const auto bytes, read_file(path));` unwraps a Result or returns its error.
#define WL_ASSIGN(target, expression)                                                    \
  auto WL_JOIN(wl_result_, __LINE__) = (expression);                                     \
  if (!WL_JOIN(wl_result_, __LINE__).ok()) return WL_JOIN(wl_result_, __LINE__).error(); \
  target = *std::move(WL_JOIN(wl_result_, __LINE__))
