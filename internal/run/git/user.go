package git

import (
	"os"
	"slices"
	"strings"
)

// A User is what git knows of the user, in one repository or in none.
type User struct {
	// Portable has the identity and the everyday settings, with no login and no signing.
	Portable Config
	// Settings are all those of the system and the user, which Files hold.
	Settings Config
	Files    []string
}

// ReadUser has git resolve the user's settings, with the includes that apply to a git folder.
// That may be "".
func ReadUser(dir string) (User, error) {
	env := []string{}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		if value, isSet := os.LookupEnv(name); isSet {
			env = append(env, name+"="+value)
		}
	}
	output, err := call{dir: dir, env: env}.run("config", "--list", "-z", "--show-scope", "--show-origin")
	var u User
	for record := range slices.Chunk(records(output), 3) {
		if len(record) == 3 {
			u.add(record[0], strings.TrimPrefix(record[1], "file:"), parseSetting(record[2]))
		}
	}
	return u, err
}

func (u *User) add(scope, path string, s Setting) {
	if scope != "system" && scope != "global" {
		// A repository may take its identity from a file that the command does not see.
		if s.Key == "user.name" || s.Key == "user.email" {
			u.Portable = append(u.Portable, s)
		}
		return
	}
	u.Settings = append(u.Settings, s)
	if !slices.Contains(u.Files, path) {
		u.Files = append(u.Files, path)
	}
	if slices.Contains(everydayKeys, s.Key) || s.isLFSFilter() || s.Key == "safe.directory" {
		u.Portable = append(u.Portable, s)
	}
}

// ExcludesFile returns the file that lists what the user ignores in every repository.
func (u User) ExcludesFile() string {
	if path := u.Settings.Get("core.excludesfile"); path != "" {
		return ExpandHome(path)
	}
	if folder := os.Getenv("XDG_CONFIG_HOME"); folder != "" {
		return folder + "/git/ignore"
	}
	return ExpandHome("~/.config/git/ignore")
}
