// A launching thread never waits for the GIL itself: the thread that holds it may be waiting for a
// lock that the launch holds, such as a library handle's. A reader thread takes the GIL and walks
// the launching thread's frames, which cannot change meanwhile, and the launch gives up on it in
// time.
#include "runtime/python_stack.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/log.h"
#include "runtime/threads.h"

namespace warplens::runtime {
namespace {

constexpr auto kLongestWaitForGil = std::chrono::seconds(1);
constexpr size_t kMostFrames = 1024;

struct Object;
struct ThreadState;

struct Python {
  int (*is_initialized)();
  ThreadState* (*own_thread)();
  ThreadState* (*attached_thread)();
  int (*take_gil)();
  void (*release_gil)(int);
  Object* (*top_frame)(ThreadState*);
  Object* (*frame_before)(Object*);
  Object* (*frame_code)(Object*);
  int (*frame_line)(Object*);
  Object* (*attribute)(Object*, const char*);
  const char* (*utf8)(Object*);
  void (*release)(Object*);
  void (*fetch_error)(Object**, Object**, Object**);
  void (*restore_error)(Object*, Object*, Object*);
  void (*clear_error)();
  int (*disable_collector)();  ///< These two are null before 3.10.
  int (*enable_collector)();
};

template <typename Function>
bool bind(Function& function, const char* symbol) {
  function = reinterpret_cast<Function>(::dlsym(RTLD_DEFAULT, symbol));
  return function != nullptr;
}

std::optional<Python> find_python() {
  Python py{};
  const bool found =
      bind(py.is_initialized, "Py_IsInitialized") &&
      bind(py.own_thread, "PyGILState_GetThisThreadState") &&
      (bind(py.attached_thread, "PyThreadState_GetUnchecked") ||
       bind(py.attached_thread, "_PyThreadState_UncheckedGet")) &&
      bind(py.take_gil, "PyGILState_Ensure") && bind(py.release_gil, "PyGILState_Release") &&
      bind(py.top_frame, "PyThreadState_GetFrame") && bind(py.frame_before, "PyFrame_GetBack") &&
      bind(py.frame_code, "PyFrame_GetCode") && bind(py.frame_line, "PyFrame_GetLineNumber") &&
      bind(py.attribute, "PyObject_GetAttrString") && bind(py.utf8, "PyUnicode_AsUTF8") &&
      bind(py.release, "Py_DecRef") && bind(py.fetch_error, "PyErr_Fetch") &&
      bind(py.restore_error, "PyErr_Restore") && bind(py.clear_error, "PyErr_Clear");
  if (!found) return std::nullopt;
  if (bind(py.enable_collector, "PyGC_Enable")) bind(py.disable_collector, "PyGC_Disable");
  return py;
}

using Reference = std::unique_ptr<Object, void (*)(Object*)>;

/// Keeps a pending exception, and keeps the collector from running finalizers inside a launch.
class Undisturbed {
 public:
  explicit Undisturbed(const Python& py)
      : py_(py), was_collecting_(py.disable_collector && py.disable_collector() != 0) {
    py_.fetch_error(&type_, &value_, &traceback_);
  }
  ~Undisturbed() {
    py_.restore_error(type_, value_, traceback_);
    if (was_collecting_) py_.enable_collector();
  }

 private:
  const Python& py_;
  const bool was_collecting_;
  Object* type_ = nullptr;
  Object* value_ = nullptr;
  Object* traceback_ = nullptr;
};

std::string text_attribute(const Python& py, Object* object, const char* name) {
  const Reference value(py.attribute(object, name), py.release);
  if (const char* text = value ? py.utf8(value.get()) : nullptr) return text;
  py.clear_error();
  return "??";
}

/// The caller holds the GIL.
std::vector<std::string> walk(const Python& py, ThreadState* thread) {
  const Undisturbed undisturbed(py);
  std::vector<std::string> frames;
  for (Reference frame(py.top_frame(thread), py.release); frame && frames.size() < kMostFrames;
       frame.reset(py.frame_before(frame.get()))) {
    const Reference code(py.frame_code(frame.get()), py.release);
    frames.push_back(fmt::format("{}:{} in {}", text_attribute(py, code.get(), "co_filename"),
                                 py.frame_line(frame.get()),
                                 text_attribute(py, code.get(), "co_name")));
  }
  std::ranges::reverse(frames);
  return frames;
}

/// Readers whose launch has given up, and that still wait. While there is one, no launch waits.
std::atomic<int> overdue_readers = 0;

struct Request {
  const Python& py;
  ThreadState* thread;
  std::shared_ptr<Request> for_reader;

  std::mutex mutex;
  std::condition_variable answered;
  std::optional<std::vector<std::string>> frames;
  bool abandoned = false;
};

[[gnu::noinline]] void answer(Request& request) noexcept {
  const std::shared_ptr<Request> kept = std::move(request.for_reader);
  const std::lock_guard lock(request.mutex);
  if (request.abandoned) {
    --overdue_readers;
    return;
  }
  request.frames.emplace();
  contain_exceptions([&] { request.frames = walk(request.py, request.thread); });
  request.answered.notify_one();
}

/// Has no destructors to run, because a Python that is shutting down ends the thread in take_gil.
void* read_frames(void* request) {
  const Python& py = static_cast<Request*>(request)->py;
  const int before = py.take_gil();
  answer(*static_cast<Request*>(request));
  py.release_gil(before);
  return nullptr;
}

std::vector<std::string> walk_from_reader(const Python& py, ThreadState* thread) {
  if (overdue_readers > 0) return {};
  // NOLINTNEXTLINE(modernize-make-shared): Clang before 16 cannot make an aggregate with it.
  const std::shared_ptr<Request> request(new Request{py, thread});
  request->for_reader = request;
  pthread_t reader{};
  if (const BlockedSignals inherited;
      ::pthread_create(&reader, nullptr, read_frames, request.get()) != 0) {
    request->for_reader.reset();
    return {};
  }
  std::unique_lock lock(request->mutex);
  request->answered.wait_for(lock, kLongestWaitForGil, [&] { return request->frames.has_value(); });
  if (!request->frames) {
    request->abandoned = true;
    ++overdue_readers;
    ::pthread_detach(reader);
    return {};
  }
  lock.unlock();
  ::pthread_join(reader, nullptr);  // So that it is out of Python before the program can exit.
  return std::move(request->frames).value_or(std::vector<std::string>());
}

}  // namespace

std::vector<std::string> python_frames(Gil gil) {
  static const std::optional<Python> py = find_python();
  if (!py || py->is_initialized() == 0) return {};
  ThreadState* const thread = py->own_thread();
  if (!thread) return {};
  // PyGILState_Check would always say yes once a subinterpreter has been made.
  if (py->attached_thread() == thread) return walk(*py, thread);
  return gil == Gil::kTake ? walk_from_reader(*py, thread) : std::vector<std::string>();
}

}  // namespace warplens::runtime
