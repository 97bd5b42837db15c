package rig

import "os"

// baseEnv is the environment of every program that a test starts. A new HOME keeps the
// user's settings away from it, and the other variables the system's.
func baseEnv(home string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + home,
		"GORACE=atexit_sleep_ms=0",
		"TZ=UTC",
		"GIT_CONFIG_NOSYSTEM=1",
		"npm_config_globalconfig=" + os.DevNull,
		"PIP_CONFIG_FILE=" + os.DevNull,
		"MAVEN_SKIP_RC=1",
	}
}
