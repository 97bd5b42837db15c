package audit

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/audit/report"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestReportColourOnlyOnATerminal(t *testing.T) {
	for setting, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
		if err != nil {
			rig.Unavailable(t, "no pseudo-terminal: "+err.Error())
		}
		assert.Must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
		n, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
		assert.Must(t, err)
		tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
		assert.Must(t, err)
		p := rig.Start(
			t,
			rig.Cmd{
				Path:   rig.Binary(t, "fetchgate"),
				Args:   []string{"audit"},
				Env:    []string{setting},
				Stdin:  mixedLog,
				Stdout: tty,
			},
		)
		tty.Close()
		out, _ := io.ReadAll(master) // it ends with EIO
		master.Close()
		assert.Equal(t, "status", p.Wait(t).Code, 0)
		assert.Contains(t, setting, string(out), "m.test")
		assert.Equal(t, setting+" has colour", strings.Contains(string(out), "\x1b[31m"), want)
	}
}

// BenchmarkAudit gives the time and peak memory of the binary for a million records.
func BenchmarkAudit(b *testing.B) {
	usual := func(hosts int) func(int) string {
		return func(i int) string {
			who := fmt.Sprintf(
				`"client":"127.0.0.1:43364","host":"h%d.example.test","port":443,"policy":"b68cf4683267",`,
				i%hosts,
			)
			switch i % 3 {
			case 0:
				return who + `"event":"connect","decision":"allow","rule":"policy.yml:3","resolved":["93.184.216.34"],"pinned":"93.184.216.34:443"`
			case 1:
				return who + fmt.Sprintf(
					`"event":"close","bytes_up":%d,"bytes_down":5682,"duration_ms":20`,
					i%9973,
				)
			}
			return who + `"event":"connect","decision":"deny","reason":"not_allowlisted"`
		}
	}
	reasons := append(report.ReasonNames(), "")
	worst := func(i int) string {
		event := `"event":"connect","decision":"deny"`
		reason := reasons[i/2%len(reasons)]
		if reason == "" {
			reason = fmt.Sprintf("r%070d", i)
		}
		if i%2 == 0 {
			event = `"event":"close"`
		} else if reason == "idle" {
			event = `"event":"connect","decision":"allow"`
			reason = ""
		}
		return fmt.Sprintf(
			`%s,"reason":%q,"host":"%s%050d.test","port":443,"role":"%070d"`,
			event,
			reason,
			strings.Repeat("abcdefgh.", 22),
			i,
			i,
		)
	}
	policy := rig.WriteFile(b, "p.yml", "version: 1\nallow: [\"*.example.test\"]\n")
	for _, shape := range []struct {
		name   string
		fields func(int) string
	}{{"100-hosts", usual(100)}, {"all-different", usual(1e6)}, {"long-fields", worst}} {
		b.Run(shape.name, func(b *testing.B) {
			log := millionRecords(b, shape.fields)
			b.Run("table", func(b *testing.B) { measureAudit(b, 0, log) })
			b.Run("json", func(b *testing.B) { measureAudit(b, 0, log, "--format", "json") })
			b.Run("suggest", func(b *testing.B) { measureAudit(b, 0, log, "--suggest") })
			b.Run("replay", func(b *testing.B) { measureAudit(b, 1, log, "--replay", policy) })
		})
	}
}

func millionRecords(b *testing.B, fields func(int) string) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "log"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	w := bufio.NewWriter(file)
	for i := range 1_000_000 {
		fmt.Fprintf(
			w,
			`{"v":1,"ts":"2026-01-02T%02d:%02d:00.000Z","id":"%020x",%s}`+"\n",
			i/60000,
			i/1000%60,
			i,
			fields(i),
		)
	}
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}

func measureAudit(b *testing.B, code int, args ...string) {
	binary := rig.Binary(b, "fetchgate")
	for b.Loop() {
		cmd := exec.Command(binary, append([]string{"audit"}, args...)...)
		err := cmd.Run()
		if cmd.ProcessState.ExitCode() != code {
			b.Fatalf("want exit %d: %v", code, err)
		}
		b.ReportMetric(
			(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(),
			"cpu-s",
		)
		b.ReportMetric(
			float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6,
			"peak-MB",
		)
	}
}
