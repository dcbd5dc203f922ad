// Whole messages over a stream socket. Both functions wait.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace devsan {

// False if the other end is closed. That raises no signal.
inline bool SendMessage(int socket, std::string_view message) {
  const uint64_t size = message.size();
  for (std::string_view rest : {{reinterpret_cast<const char*>(&size), sizeof size}, message}) {
    while (!rest.empty()) {
      const ssize_t sent = TEMP_FAILURE_RETRY(send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
      if (sent < 0) return false;
      rest.remove_prefix(sent);
    }
  }
  return true;
}

// Nothing if the other end is closed first, or the socket's time limit passes.
inline std::optional<std::string> ReceiveMessage(int socket) {
  constexpr uint64_t kLargestSize = uint64_t{16} << 30;
  const auto fill = [&](char* bytes, uint64_t size) {
    for (uint64_t done = 0; done < size;) {
      const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, bytes + done, size - done, 0));
      if (count <= 0) return false;
      done += count;
    }
    return true;
  };
  uint64_t size = 0;
  if (!fill(reinterpret_cast<char*>(&size), sizeof size) || size > kLargestSize) return {};
  std::string message(size, 0);
  if (!fill(message.data(), size)) return {};
  return message;
}

}  // namespace devsan
