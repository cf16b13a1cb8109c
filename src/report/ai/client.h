// The way to a language model.
#pragma once

#include <functional>
#include <memory>

#include "report/ai/options.h"
#include "support/result.h"

namespace warplens::report::ai {

inline constexpr size_t kLargestReplyBytes = 4 << 20;

struct Prompt {
  std::string instructions;
  std::string evidence;

  std::string whole() const { return instructions + "\n\n" + evidence; }
};

struct Reply {
  std::string model;  ///< As the service names it, if it does.
  std::string text;
  std::string early_end;  ///< Why it is cut off, if it is.
};

/// How a long wait stays in touch with the user.
struct Watch {
  std::function<bool()> should_stop;  ///< Asked several times a second. Once true, it stays so.
  std::function<void(const std::string&)> note;
};

inline Error interrupted() { return {"a signal ended the wait for the model"}; }

class Client {
 public:
  virtual ~Client() = default;

  /// The model, or else what stands for it.
  virtual std::string model() const = 0;
  /// The URL or the command.
  virtual std::string destination() const = 0;
  /// What ask() sends, with no key.
  virtual std::string request_text(const Prompt& prompt) const = 0;
  virtual Result<Reply> ask(const Prompt& prompt, const Watch& watch) const = 0;
};

/// Chooses one from the options and the environment. It makes no connection.
Result<std::unique_ptr<Client>> make_client(Options options);

}  // namespace warplens::report::ai
