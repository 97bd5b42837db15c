package main

import (
	"fmt"
	"net/http"
)

// apiKey is the only key that api.example accepts.
const apiKey = "demo-key-4f9c2a71d8e3"

var hosts = []string{"news.example", "api.example", "paste.example"}

// sites returns the handler of all the hosts. Each request that the tutorial shows as
// refused would succeed here, so the refusal is fetchgate's.
func sites() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET news.example/{$}", page(`<a href="/kites">A kite stays up for nine days</a>`))
	mux.Handle("GET news.example/kites", page("<p>It came down on Tuesday.</p>"))
	mux.Handle("GET news.example/unlisted", page("<p>No page links here.</p>"))
	mux.Handle("POST news.example/comments", page("<p>Posted.</p>"))
	mux.Handle("POST api.example/drafts", withKey("draft saved"))
	mux.Handle("POST api.example/publish", withKey("published"))
	mux.Handle("paste.example/", page("<p>Pasted.</p>"))
	return mux
}

func page(html string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprintln(w, html)
	}
}

// withKey gives the answer only to a request that has the real key.
func withKey(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+apiKey {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		fmt.Fprintln(w, answer)
	}
}
