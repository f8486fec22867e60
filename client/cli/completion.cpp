#include "client/cli/completion.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <vector>

#include "proto/text.hpp"

namespace stoker::cli {
namespace {

using proto::concat;

/// An option, or a positional argument.
struct Argument {
  std::vector<std::string> names{};  ///< They include the dashes. A positional argument has no name.
  std::string value{};               ///< What its value is called. It is empty for a flag.
  std::string help{};
  std::string choices{};  ///< They are separated by spaces.
  bool path = false;
};

struct Command {
  std::string words;                                            ///< For example, "stoker cache clear".
  std::vector<std::pair<std::string, std::string>> children{};  ///< Each subcommand's name and help.
  std::vector<Argument> arguments{};
};

/// Returns the text with a backslash before each of these characters.
std::string escaped(std::string_view text, std::string_view characters) {
  std::string result;
  for (const char c : text) {
    if (characters.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

std::string zsh_word(std::string_view text) { return concat("$'", escaped(text, "\\'"), "'"); }

std::string fish_word(std::string_view text) { return concat("'", escaped(text, "\\'"), "'"); }

Argument argument_for(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  Argument argument{.help = option.get_description(), .path = type.starts_with("PATH")};
  for (const std::string& name : option.get_snames()) argument.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) argument.names.push_back("--" + name);
  if (option.get_items_expected_max() > 0) argument.value = option.get_single_name();
  if (const std::size_t open = type.find('{'); open != std::string::npos) {
    argument.choices = type.substr(open + 1, type.find('}') - open - 1);
    std::ranges::replace(argument.choices, ',', ' ');
  }
  return argument;
}

void gather(const CLI::App& app, const std::string& words, std::vector<Command>& commands) {
  Command command{words};
  for (const CLI::Option* option : app.get_options()) command.arguments.push_back(argument_for(*option));
  const std::vector<const CLI::App*> children = app.get_subcommands(nullptr);
  for (const CLI::App* child : children)
    command.children.emplace_back(child->get_name(), child->get_description());
  commands.push_back(std::move(command));
  for (const CLI::App* child : children) gather(*child, words + " " + child->get_name(), commands);
}

/// Returns each command's words in quotes, joined by `separator`.
std::string all_commands(const std::vector<Command>& commands, std::string_view separator) {
  std::string text;
  for (const Command& command : commands)
    text += concat(text.empty() ? "" : separator, "'", command.words, "'");
  return text;
}

/// Returns the branches of a `case` on a command's words and the word before the cursor.
std::string bash_cases(const Command& command) {
  std::string cases;
  std::string options;
  std::string offers;
  bool paths = false;
  for (const auto& [name, help] : command.children) offers += name + " ";
  for (const Argument& argument : command.arguments) {
    if (argument.names.empty()) {
      offers += argument.choices;
      paths = paths || argument.path;
    }
    for (const std::string& name : argument.names) {
      options += name + " ";
      if (argument.value.empty()) continue;
      cases += concat("    '", command.words, ":", name, "') offers='", argument.choices,
                      "' paths=", argument.path, " ;;\n");
    }
  }
  return cases + concat("    '", command.words, ":'*) options='", options, "' offers='", offers,
                        "' paths=", paths, " ;;\n");
}

std::string for_bash(const std::string& program, const std::vector<Command>& commands) {
  std::string cases;
  for (const Command& command : commands) cases += bash_cases(command);
  return concat("_", program, "() {\n  local command=", program,
                R"( current=$2 previous=$3 options='' offers='' paths=0 word
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$command $word" in
      )",
                all_commands(commands, " | "), R"() command+=" $word" ;;
    esac
  done
  if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
  case "$command:$previous" in
)",
                cases, R"script(  esac
  if [[ $current == -* ]]; then
    offers=$options
  elif ((paths)); then
    compopt -o default
  fi
  mapfile -t COMPREPLY < <(IFS=' ' compgen -W "$offers" -- "$current")
}
)script",
                "complete -F _", program, " ", program, "\n");
}

std::string zsh_function(std::string words) {
  std::ranges::replace(words, ' ', '_');
  return "_" + words;
}

std::string zsh_command(const Command& command) {
  std::string text =
      zsh_function(command.words) +
      "() {\n  local curcontext=$curcontext state state_descr line\n  local -A opt_args\n  _arguments -C";
  const auto add = [&](const std::string& specification) { text += " \\\n    " + zsh_word(specification); };
  for (const Argument& argument : command.arguments) {
    const std::string action = argument.path              ? "_files"
                               : argument.choices.empty() ? " "
                                                          : "(" + argument.choices + ")";
    const std::string value = argument.value.empty() ? "" : concat(":", argument.value, ":", action);
    if (argument.names.empty()) add(value);
    for (const std::string& name : argument.names) {
      const std::string_view joint = value.empty() ? "" : name.starts_with("--") ? "=" : "+";
      add(concat(name, joint, "[", escaped(argument.help, "\\[]"), "]", value));
    }
  }
  if (command.children.empty()) return text + "\n}\n\n";
  add(": :->command");
  add("*:: :->arguments");
  text += " && return\n  local -a children=(\n";
  for (const auto& [name, help] : command.children)
    text += concat("    ", zsh_word(concat(name, ":", help)), "\n");
  const std::string child = zsh_function(command.words) + "_$words[1]";
  return text + concat("  )\n  case $state in\n    command) _describe command children ;;\n",
                       "    arguments) (($+functions[", child, "])) && ", child, " ;;\n  esac\n}\n\n");
}

std::string for_zsh(const std::string& program, const std::vector<Command>& commands) {
  std::string text = concat("#compdef ", program, "\n\n");
  for (const Command& command : commands) text += zsh_command(command);
  // The script is either loaded from fpath, as the body of this function, or sourced.
  return text + concat("if [[ $funcstack[1] == _", program, " ]]; then\n  _", program,
                       " \"$@\"\nelse\n  compdef _", program, " ", program, "\nfi\n");
}

std::string for_fish(const std::string& program, const std::vector<Command>& commands) {
  std::string text = concat("function __", program, "_is\n    set -l command ", program, R"(
    for word in (commandline -opc)[2..]
        contains -- "$command $word" )",
                            all_commands(commands, " "), R"(
        and set command "$command $word"
    end
    test "$command" = "$argv"
end

complete -c )",
                            program, " -f\n");
  for (const Command& command : commands) {
    const std::string start = concat("complete -c ", program, " -n '__", program, "_is ", command.words, "'");
    for (const auto& [name, help] : command.children)
      text += concat(start, " -a ", name, " -d ", fish_word(help), "\n");
    for (const Argument& argument : command.arguments) {
      text += start;
      for (const std::string& name : argument.names)
        text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (!argument.names.empty() && !argument.value.empty()) text += " -r";
      text += argument.path ? " -F" : " -f";
      if (!argument.choices.empty()) text += " -a " + fish_word(argument.choices);
      text += argument.names.empty() ? "\n" : concat(" -d ", fish_word(argument.help), "\n");
    }
  }
  return text;
}

}  // namespace

std::string completion_script(const CLI::App& app, std::string_view shell) {
  std::vector<Command> commands;
  gather(app, app.get_name(), commands);
  return (shell == "bash" ? for_bash : shell == "zsh" ? for_zsh : for_fish)(app.get_name(), commands);
}

}  // namespace stoker::cli
