#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

struct event_base;
struct evhttp;
struct evhttp_request;

namespace tpud::cli {

struct ListenAddress {
    std::string host = "127.0.0.1";
    std::uint16_t port = 0;

    /// PORT, HOST:PORT or [IPV6]:PORT. Throws `InvalidArgument`.
    static ListenAddress parse(std::string_view text);
};

/// Serves one page, on libevent's HTTP server, with limits on what a client can make it hold.
/// It takes the process over: it lowers the limit on descriptors, and ignores SIGPIPE.
class HttpServer {
public:
    struct Page {
        std::string path;
        const char* content_type;
        std::function<std::string()> write;
    };

    HttpServer(const ListenAddress& address, Page page);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;

    /// With the port that the system chose, if it was asked for port 0.
    const std::string& url() const { return url_; }
    /// Until a signal ends the process.
    void run();

private:
    void answer(evhttp_request* request) const;

    Page page_;
    std::string url_;
    std::unique_ptr<event_base, void (*)(event_base*)> base_;
    std::unique_ptr<evhttp, void (*)(evhttp*)> http_;
};

}  // namespace tpud::cli
