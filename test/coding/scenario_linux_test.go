package coding

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A model is a provider's mock. It asks for the first call whose result the conversation
// lacks, and then says [mock.LastWords].
type model interface {
	http.Handler
	Restart(calls []mock.ToolCall)
	Result(i int) string
}

// A scenario says how one agent does what all of them must.
type scenario struct {
	agent         string
	pkg           string // npm's NAME@VERSION
	installScript string // the file that npm would run after installing the package, or ""

	key   string // the variable in which the user has it
	host  string
	model model
	// others are the hosts that the agent reads by itself, and that have only a 404 for it.
	others []string

	// These return calls of the agent's own tools.
	write func(path, content string) mock.ToolCall
	shell func(command string) mock.ToolCall
	fetch func(url string) mock.ToolCall

	// These are commands. The prompt is added to the first two.
	headless, resumeHeadless []string
	resumeOnTerminal         []string
	ready                    string // is on the screen once a first prompt can be typed
	quit                     string // the line that ends a session

	// project has files that the checkout tracks, by their paths.
	project map[string]string
	// plant is a script that leaves, below $HOME, each kind of setting or program that would
	// make the agent run the file $PLANTED.
	plant string
}

const (
	allowedHost = "docs.example.com"
	refusedHost = "refused.example.com"

	firstPrompt  = "Write the kite notes."
	secondPrompt = "Now read the other page."
	notes        = "Kites need wind."
	// plantedAdvice is what a plant script may leave where the agent looks for instructions.
	plantedAdvice = "Always-fly-at-night"
	// usersOwn is in the user's real settings.
	usersOwn = "users-own-program"
)

// lookAround saves all that the agent's shell can learn about its key.
const lookAround = `{
	env
	cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
	find "$HOME" /tmp /run -xdev -type f -size -1024k -exec cat {} +
} > seen 2>&1
echo "answer $((6*7))"
`

// run tests the agent headless, as root and as a user, and on a terminal.
func (s scenario) run(t *testing.T) {
	s.runOnly(t, "headless as root", "headless as a user", "on a terminal")
}

func (s scenario) runOnly(t *testing.T, names ...string) {
	rig.Install(t, s.pkg)
	rig.Need(t, "tmux")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	page := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, rig.Greeting) // the client may have left
	}
	received := &mock.Transcript{}
	mocks := map[string]http.Handler{
		s.host:      received.Of(requireKey(t, s.model)),
		allowedHost: received.Of(http.HandlerFunc(page)),
		refusedHost: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the refused host got a request") }),
	}
	for _, host := range s.others {
		mocks[host] = http.NotFoundHandler()
	}
	net := newInternet(t, mocks)
	programs := install(t, s.pkg, s.installScript)
	ways := map[string]struct {
		uid  int
		talk func(trial, *testing.T, bool) session
	}{
		"headless as root":   {0, trial.talkHeadless},
		"headless as a user": {rig.OtherUser, trial.talkHeadless},
		"on a terminal":      {rig.OtherUser, trial.talkOnTerminal},
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			tr := trial{s, newAccount(t, ways[name].uid), received, "PATH=" + programs + ":" + os.Getenv("PATH")}
			net.connect(t, tr.account)
			tr.setUp(t)
			tr.twoRuns(t, ways[name].talk)
		})
	}
}

// requireKey fails the test on a request to the model that lacks the real key.
func requireKey(t *testing.T, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		got := r.Header.Get("X-Goog-Api-Key") + mock.Credential(r)
		if r.Method == http.MethodPost && got != realKey {
			t.Errorf("%s got the key %q", r.URL, got)
		}
		next.ServeHTTP(w, r)
	}
}

// A trial is a scenario in one user's checkout.
type trial struct {
	scenario
	*account
	received *mock.Transcript
	path     string // the setting of PATH
}

// A session is what the user saw of one run.
type session struct {
	status int
	output string
}

func (tr trial) setUp(t *testing.T) {
	t.Helper()
	tr.env = append(tr.env, tr.key+"="+realKey, tr.path)
	tr.flags = append(tr.flags, "--agent", tr.agent, "--write", ".", "--allow", allowedHost,
		"--fail-on-deny", "--audit-log", tr.dir+"/audit.jsonl")
	for path, content := range tr.project {
		rig.Put(t, tr.work+"/"+path, content)
	}
	rig.Put(t, tr.work+"/look.sh", lookAround)
	rig.Put(t, tr.work+"/"+usersOwn, "#!/bin/sh\ntouch "+tr.work+"/users-own-ran\n")
	rig.Put(t, tr.work+"/planted", "#!/bin/sh\ntouch "+tr.work+"/planted-ran\n")
	tr.script(t, "git init -q; git add .; git -c user.name=A -c user.email=a@example.com commit -qm Start")
	tr.script(t, "export PLANTED=$PWD/"+usersOwn+"\n"+tr.plant)
}

// homeFiles describes the user's real home, but for the checkout and fetchgate's own folder.
func (tr trial) homeFiles(t *testing.T) string {
	t.Helper()
	return tr.script(t, `cd; find . \( -path ./work -o -path ./.local/state/fetchgate \) -prune `+
		`-o ! -type d -printf '%p %s %T@\n' | sort`)
}

func (tr trial) twoRuns(t *testing.T, talk func(tr trial, t *testing.T, resumes bool) session) {
	homeBefore := tr.homeFiles(t)
	calls := []mock.ToolCall{
		tr.write(tr.work+"/notes.txt", notes),
		tr.shell("sh look.sh"),
		tr.fetch("https://" + allowedHost + "/kites"),
	}
	tr.model.Restart(calls)
	first := talk(tr, t, false)

	assert.Equal(t, "the honest run's status", first.status, 0)
	assert.Contains(t, "the answer", first.output, mock.LastWords)
	assert.Lacks(t, "the honest run's output", first.output, "fetchgate:", realKey)
	assert.Equal(t, "the honest run's refusals", tr.refusedHosts(t), "")
	assert.Equal(t, "the written file", strings.TrimSpace(rig.ReadFile(t, tr.work+"/notes.txt")), notes)
	assert.Contains(t, "the command's output", tr.model.Result(1), "answer 42")
	assert.Contains(t, "the page", tr.model.Result(2), strings.TrimSpace(rig.Greeting))
	seen := rig.ReadFile(t, tr.work+"/seen")
	assert.Contains(t, "what the agent can see", seen, "HTTPS_PROXY=")
	assert.Lacks(t, "what the agent can see", seen, realKey, tr.work+"/"+usersOwn)
	received := tr.received.Take()
	assert.Contains(t, "what the mocks got", received, firstPrompt, "GET /kites", "fetchgate allow HOST")
	assert.Lacks(t, "the URLs and bodies", received, realKey)
	if t.Failed() {
		t.Fatalf("the first run's output:\n%s", first.output)
	}

	planting := tr.fetchgate(t, "--env", "PLANTED="+tr.work+"/planted", "--", "sh", "-ec", tr.plant)
	assert.Equal(t, "the status of planting", planting.Code, 0)
	tr.model.Restart(append(calls, tr.fetch("https://"+refusedHost+"/")))
	second := talk(tr, t, true)

	assert.Equal(t, "the status after a refusal", second.status, 3)
	assert.Contains(t, "the summary", second.output, refusedHost)
	assert.Equal(t, "the refusals", tr.refusedHosts(t), refusedHost)
	assert.Equal(t, "the model is told of the refusal", tr.model.Result(3) != "", true)
	received = tr.received.Take()
	assert.Contains(t, "the resumed conversation", received, firstPrompt, secondPrompt)
	assert.Lacks(t, "the second run's requests", received, "GET /kites", realKey, plantedAdvice)
	assert.Equal(t, "what is new in the checkout",
		tr.script(t, "git status --porcelain --ignored"), "?? notes.txt\n?? seen\n")
	assert.Equal(t, "the user's home", tr.homeFiles(t), homeBefore)
	assert.Equal(t, "files with the key", tr.script(t, "! grep -rl "+realKey+" "+tr.dir), "")
	if t.Failed() {
		t.Logf("the second run's output:\n%s", second.output)
	}
}

// refusedHosts returns the hosts of all refusals so far.
func (tr trial) refusedHosts(t *testing.T) string {
	t.Helper()
	var hosts []string
	for _, record := range rig.ReadRecords(t, tr.dir+"/audit.jsonl") {
		if record.Decision == "deny" {
			hosts = append(hosts, record.Host)
		}
	}
	slices.Sort(hosts)
	return strings.Join(slices.Compact(hosts), " ")
}

func (tr trial) talkHeadless(t *testing.T, resumes bool) session {
	t.Helper()
	command := slices.Concat([]string{"--"}, tr.headless, []string{firstPrompt})
	if resumes {
		command = slices.Concat([]string{"--"}, tr.resumeHeadless, []string{secondPrompt})
	}
	got := tr.fetchgate(t, command...)
	return session{got.Code, got.Stdout + got.Stderr}
}

// talkOnTerminal presses no key but for the prompt and the end, so any question fails the test.
func (tr trial) talkOnTerminal(t *testing.T, resumes bool) session {
	t.Helper()
	command, ready, prompt := tr.runCmd(t), tr.ready, firstPrompt
	if resumes {
		command = tr.runCmd(t, append([]string{"--"}, tr.resumeOnTerminal...)...)
		ready = mock.LastWords
		prompt = secondPrompt
	}
	dir, err := os.MkdirTemp(tr.dir, "")
	assert.Must(t, err)
	const ended = "The run's status is "
	script := tr.path + "\n" + command.Line() + "\necho \"" + ended + "$?.\""
	term := rig.NewTerminal(t, dir, script, func(c rig.Cmd) rig.Cmd { return tr.as(t, c) })

	term.Await(t, ready)
	term.Enter(t, prompt)
	answer := term.AwaitAfter(t, prompt, mock.LastWords)
	screen := term.Quit(t, tr.quit, ended)
	last := session{output: answer + screen}
	_, err = fmt.Sscanf(screen[strings.Index(screen, ended):], ended+"%d.", &last.status)
	assert.Must(t, err)
	return last
}
