#include "runtime/launcher/installation.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "runtime/support/text.h"

namespace devsan {

namespace fs = std::filesystem;

std::string InstalledPath(const std::string& relative_path) {
  std::error_code ignored;
  fs::path root;
  // This program may be a link into the tree, or the tree may be made of links.
  for (const fs::path& program :
       {fs::read_symlink("/proc/self/exe", ignored),
        fs::absolute(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), ignored)}) {
    root = fs::canonical(program.parent_path(), ignored).parent_path();
    if (fs::exists(root / kRuntimeLibrary, ignored)) break;
  }
  return root / relative_path;
}

std::string FindOnPath(const std::string& name) {
  const char* folders = std::getenv("PATH");
  for (const std::string_view folder : Split(folders == nullptr ? "/bin:/usr/bin" : folders, ':')) {
    std::string path = Concat(folder.empty() ? "." : folder, '/', name);
    std::error_code ignored;
    if (access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, ignored)) return path;
  }
  return "";
}

}  // namespace devsan
