#include "lib/options/command_line.hpp"

#include <CLI/CLI.hpp>

#include "lib/base/version.hpp"

namespace tpud::options {

Option Option::required() const { return Option(option_->required()); }

Option Option::range(double least, double most) const {
    return Option(option_->check([least, most](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        return value >= least && value <= most ? "" : fmt::format("{} is not from {} to {}", quote(text), least, most);
    }));
}

Option Option::from_environment(const std::string& variable) const { return Option(option_->envname(variable)); }

Command Command::verb(const std::string& name, const std::string& help) const {
    return Command(app_->add_subcommand(name, help)->fallthrough()->group("Verbs")->footer(""));
}

void Command::alias(const std::string& name) const { app_->alias(name); }

void Command::require_verb() const { app_->require_subcommand(1); }

void Command::footer(const std::string& text) const { app_->footer(text); }

void Command::on_chosen(std::function<void()> action) const { app_->callback(std::move(action)); }

Option Command::flag(const std::string& names, bool& value, const std::string& help) const {
    return Option(app_->add_flag(names, value, help));
}

Option Command::add(const std::string& names, const std::string& placeholder, const std::string& help, bool many,
                    std::function<void(std::string_view)> read) const {
    const bool positional = !names.starts_with('-');
    const auto read_all = [names, read = std::move(read)](const CLI::results_t& values) {
        try {
            for (const std::string& value : values) read(value);
        } catch (const Error& error) {
            throw error.within(names);
        }
        return true;
    };
    CLI::Option* option = app_->add_option(names, read_all, help)->type_name(positional ? "" : placeholder);
    if (many && positional) option->expected(1, -1)->allow_extra_args();
    if (many) option->take_all();
    return Option(option);
}

CommandLine::CommandLine(const std::string& program, const std::string& summary)
    : CommandLine(std::make_unique<CLI::App>(summary, program)) {
    app()->set_version_flag("--version", fmt::format("{} {}", program, version()), "Print the version and exit");
    app()->require_subcommand(0, 1);
    app()->get_formatter()->label("SUBCOMMAND", "VERB");
    app()->get_formatter()->label("Positionals", "Arguments");
}

CommandLine::CommandLine(std::unique_ptr<CLI::App> owned) : Command(owned.get()), owned_(std::move(owned)) {}

CommandLine::~CommandLine() = default;

bool CommandLine::parse(int argc, const char* const* argv) const {
    try {
        app()->parse(argc, argv);
        return true;
    } catch (const CLI::Success& request) {
        app()->exit(request);
        return false;
    } catch (const CLI::ParseError& error) {
        fail(Status::InvalidArgument, "{}", error.what());
    }
}

void CommandLine::fill_in(const std::string& name, const std::string& value) const {
    CLI::Option* option = app()->get_option_no_throw("--" + name);
    if (option == nullptr || !option->get_configurable()) fail(Status::InvalidArgument, "unknown key {}", quote(name));
    if (option->count() > 0) return;
    try {
        option->add_result(value)->run_callback();
    } catch (const CLI::ParseError& error) {
        fail(Status::InvalidArgument, "{}", error.what());
    }
}

}  // namespace tpud::options
