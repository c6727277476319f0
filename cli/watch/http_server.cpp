#include "cli/watch/http_server.hpp"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "cli/terminal.hpp"
#include "lib/base/c_ptr.hpp"
#include "lib/options/command_line.hpp"

namespace tpud::cli {
namespace {

constexpr int idle_seconds = 10;
constexpr int most_header_bytes = 8192;
/// libevent 2.1 has no limit on connections, so this is one. Those beyond it wait in the kernel's backlog.
constexpr rlim_t most_descriptors = 128;

void pause_accepting(evconnlistener* listener, void* /*http*/) {
    constexpr timeval pause{.tv_usec = 100'000};
    const auto resume = [](int, short, void* paused) { evconnlistener_enable(static_cast<evconnlistener*>(paused)); };
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener, &pause);
}

evconnlistener* listen_at(event_base* base, const ListenAddress& address) {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (const int code = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first))
        fail(Status::InvalidArgument, "cannot listen on {}: {}", quote(address.host), ::gai_strerror(code));
    const CPtr<addrinfo, ::freeaddrinfo> found(first);
    evconnlistener* listener = evconnlistener_new_bind(
        base, nullptr, nullptr, LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, -1, found->ai_addr,
        static_cast<int>(found->ai_addrlen));
    if (listener == nullptr) fail_errno("cannot listen on port {} of {}", address.port, address.host);
    return listener;
}

std::string address_of(int socket) {
    sockaddr_storage storage{};
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    if (::getsockname(socket, address, &size) != 0) fail_errno("cannot tell which port was bound");
    ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
    return storage.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                         : fmt::format("{}:{}", host.data(), port.data());
}

void send(evhttp_request* request, int code, const char* content_type, std::string_view body) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", content_type);
    evbuffer_add(evhttp_request_get_output_buffer(request), body.data(), body.size());
    // A connection that stayed open could pile up requests unread while it ignored the replies.
    evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
    evhttp_send_reply(request, code, nullptr, nullptr);
}

}  // namespace

ListenAddress ListenAddress::parse(std::string_view text) {
    ListenAddress address;
    if (const std::size_t colon = text.rfind(':'); colon != std::string_view::npos) {
        const std::string_view host = text.substr(0, colon);
        const bool bracketed = host.starts_with('[') && host.ends_with(']');
        if (host.empty()) fail(Status::InvalidArgument, "{} has no host; 0.0.0.0 means every interface", quote(text));
        if (!bracketed && host.find(':') != std::string_view::npos)
            fail(Status::InvalidArgument, "write an IPv6 address in brackets, as in [::1]:9780, not {}", quote(text));
        address.host = bracketed ? host.substr(1, host.size() - 2) : host;
        text.remove_prefix(colon + 1);
    }
    options::read_value(text, address.port);
    return address;
}

HttpServer::HttpServer(const ListenAddress& address, Page page)
    : page_(std::move(page)),
      base_(event_base_new(), event_base_free),
      http_(base_ ? evhttp_new(base_.get()) : nullptr, evhttp_free) {
    if (!http_) fail_errno("cannot create the HTTP server");
    evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(http_.get(), most_header_bytes);
    evhttp_set_max_body_size(http_.get(), 0);
    evhttp_set_timeout(http_.get(), idle_seconds);
    evhttp_set_gencb(
        http_.get(), [](evhttp_request* request, void* self) { static_cast<HttpServer*>(self)->answer(request); },
        this);

    evconnlistener* listener = listen_at(base_.get(), address);
    if (evhttp_bind_listener(http_.get(), listener) == nullptr) throw std::bad_alloc();
    evconnlistener_set_error_cb(listener, pause_accepting);
    url_ = "http://" + address_of(evconnlistener_get_fd(listener)) + page_.path;
}

void HttpServer::run() {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::min(limit.rlim_cur, most_descriptors);
    ::setrlimit(RLIMIT_NOFILE, &limit);
    std::signal(SIGPIPE, SIG_IGN);
    if (event_base_dispatch(base_.get()) < 0) fail_errno("cannot wait for requests");
}

/// No exception may pass through libevent.
void HttpServer::answer(evhttp_request* request) const {
    constexpr const char* plain = "text/plain; charset=utf-8";
    const char* path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    try {
        if (path != nullptr && path == page_.path) {
            send(request, HTTP_OK, page_.content_type, page_.write());
        } else {
            send(request, HTTP_NOTFOUND, plain, "The only page here is " + page_.path + "\n");
        }
    } catch (const std::exception& error) {
        complain(error.what());
        send(request, HTTP_INTERNAL, plain, error.what());
    }
}

}  // namespace tpud::cli
