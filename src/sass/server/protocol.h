// What the client of a resident nvdisasm and the library inside it agree on.
//
// The server's standard input is a packet socket. A request is one byte with two descriptors: a
// file that holds the code, and a stream socket for the answer. The answer is what nvdisasm prints,
// then kSucceeded if it exited with 0.
#pragma once

#include <sys/socket.h>

#include <cstring>

namespace warplens::sass::server {

/// Given to nvdisasm as its input. No such file can exist, so without the library it fails at once.
inline constexpr const char* kInputName = "/dev/null/warplens-code";

/// How many milliseconds the server waits for a request before it ends.
inline constexpr const char* kIdleVariable = "WARPLENS_SERVER_IDLE_MS";

inline constexpr char kSucceeded = '\0';

struct Request {
  int code = -1;
  int answer = -1;
};

/// A request as sendmsg and recvmsg take it.
class Packet {
 public:
  explicit Packet(const Request& request = {}) {
    cmsghdr* rights = CMSG_FIRSTHDR(&message_);
    rights->cmsg_len = CMSG_LEN(sizeof request);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &request, sizeof request);
  }
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;

  msghdr* message() { return &message_; }

  /// Its descriptors are -1 unless both arrived.
  Request request() const {
    Request request;
    const cmsghdr* rights = CMSG_FIRSTHDR(&message_);
    if (rights != nullptr && rights->cmsg_len == CMSG_LEN(sizeof request)) {
      std::memcpy(&request, CMSG_DATA(rights), sizeof request);
    }
    return request;
  }

 private:
  char byte_ = 0;
  iovec data_{&byte_, 1};
  alignas(cmsghdr) char control_[CMSG_SPACE(sizeof(Request))]{};
  msghdr message_{.msg_iov = &data_,
                  .msg_iovlen = 1,
                  .msg_control = control_,
                  .msg_controllen = sizeof control_};
};

}  // namespace warplens::sass::server
