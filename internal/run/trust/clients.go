package trust

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A rootsVariable replaces a client's roots, so its file must hold the old ones too.
type rootsVariable struct {
	name string
	// files can name the client's roots under one of keys. The first file wins.
	files []string
	keys  []string
	// fallback is a variable that the client reads when nothing else is set.
	fallback string
}

func rootsVariables() []rootsVariable {
	return []rootsVariable{
		{name: "SSL_CERT_FILE"},
		{name: "CURL_CA_BUNDLE"},
		{name: "HTTPLIB2_CA_CERTS"},
		{name: "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"},
		{
			name: "GIT_SSL_CAINFO",
			files: append(upwards(".git/config"), "$GIT_CONFIG_GLOBAL", "~/.gitconfig",
				"$XDG_CONFIG_HOME/git/config", "~/.config/git/config", "/etc/gitconfig"),
			keys: []string{"http.sslcainfo"},
		},
		{
			name: "CARGO_HTTP_CAINFO",
			files: append(upwards(".cargo/config.toml"),
				"$CARGO_HOME/config.toml", "~/.cargo/config.toml"),
			keys: []string{"http.cainfo"},
		},
		{
			name:     "AWS_CA_BUNDLE",
			files:    []string{"$AWS_CONFIG_FILE", "~/.aws/config"},
			keys:     []string{"default.cabundle"},
			fallback: "REQUESTS_CA_BUNDLE",
		},
	}
}

// optionalVariables win over SSL_CERT_FILE, but only when they name a file.
var optionalVariables = []string{
	"BUNDLE_SSL_CA_CERT", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "COMPOSER_CAFILE",
	"HEX_CACERTS_PATH", "NIX_SSL_CERT_FILE", "YARN_HTTPS_CA_FILE_PATH",
}

// extraVariables add to a client's own roots.
var extraVariables = []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}

func (t *Installation) addVariables() error {
	for _, v := range rootsVariables() {
		roots := t.getenv(v.name)
		if roots == "" {
			roots = cmp.Or(t.configured(v.files, v.keys...), t.getenv(v.fallback), t.system)
		}
		if err := t.set(v.name, roots); err != nil {
			return err
		}
	}
	for _, name := range slices.Concat(extraVariables, optionalVariables) {
		if slices.Contains(optionalVariables, name) && !isRegular(t.getenv(name)) {
			continue
		}
		if err := t.set(name, t.getenv(name)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Installation) set(variable string, sources ...string) error {
	path, err := t.bundle(variable, sources...)
	t.Vars[variable] = path
	return err
}

func (t *Installation) addPip() error {
	files := []string{
		"$PIP_CONFIG_FILE", "$VIRTUAL_ENV/pip.conf", "$XDG_CONFIG_HOME/pip/pip.conf",
		"~/.config/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf",
	}
	pip := cmp.Or(t.getenv("PIP_CERT"), t.configured(files, "global.cert", "install.cert"))
	requests := cmp.Or(t.getenv("REQUESTS_CA_BUNDLE"), t.getenv("CURL_CA_BUNDLE"))
	if err := t.set("PIP_CERT", cmp.Or(pip, requests, t.system)); err != nil {
		return err
	}
	if requests != "" {
		return t.set("REQUESTS_CA_BUNDLE", requests)
	}
	// In pip this variable wins over PIP_CERT, so setting it must not lose pip's roots.
	return t.set("REQUESTS_CA_BUNDLE", t.system, pip)
}

// addNpm sets cafile even if no npmrc has it, since the command may enter a project that does.
func (t *Installation) addNpm() error {
	roots := t.npmRoots()
	if roots == nil && t.system == "" {
		return nil // Node's built-in roots would be lost.
	}
	if roots == nil {
		roots = []string{t.system, t.getenv("NODE_EXTRA_CA_CERTS")}
	}
	err := t.set("npm_config_cafile", roots...)
	// npm reads either spelling, and takes whichever comes last.
	t.Vars["NPM_CONFIG_CAFILE"] = t.Vars["npm_config_cafile"]
	return err
}

// npmRoots returns the file or the certificates that npm's settings give, if any.
func (t *Installation) npmRoots() []string {
	if file := cmp.Or(t.getenv("npm_config_cafile"), t.getenv("NPM_CONFIG_CAFILE")); file != "" {
		return []string{file}
	}
	files := slices.Concat(
		upwards(".npmrc"),
		[]string{"$npm_config_userconfig", "$NPM_CONFIG_USERCONFIG", "~/.npmrc"},
		[]string{"$npm_config_globalconfig", "$NPM_CONFIG_GLOBALCONFIG"},
		[]string{installedAt("node") + "/etc/npmrc", "/etc/npmrc"},
	)
	for _, file := range files {
		if path := t.configured([]string{file}, "cafile"); path != "" {
			return []string{path}
		}
		inline := strings.Join(settings(t.expand(file), "ca", "ca[]"), "\n")
		if isPEM(inline) {
			return []string{strings.ReplaceAll(inline, `\n`, "\n")}
		}
	}
	return nil
}

// addConda sets the variables of conda and mamba, which may also hold true or false.
func (t *Installation) addConda() error {
	files := []string{"$CONDARC", "$MAMBARC", "~/.mambarc", "~/.condarc", "/etc/conda/.condarc"}
	configured := t.configured(files, "sslverify")
	for _, name := range []string{"CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY"} {
		roots := t.getenv(name)
		if !isRegular(roots) {
			roots = cmp.Or(configured, t.getenv("REQUESTS_CA_BUNDLE"), t.system)
		}
		if err := t.set(name, roots); err != nil {
			return err
		}
	}
	return nil
}

// addApt names a file of settings that apt reads before the system's own.
func (t *Installation) addApt() error {
	bundle, err := t.bundle("apt", t.system)
	if err != nil {
		return err
	}
	t.Vars["APT_CONFIG"] = filepath.Join(t.options.Dir, "apt.conf")
	line := `Acquire::https::CaInfo "` + bundle + `";`
	return t.extendSettings(t.getenv("APT_CONFIG"), t.Vars["APT_CONFIG"], line)
}

func (t *Installation) addWget() error {
	own := cmp.Or(t.getenv("WGETRC"), t.expand("~/.wgetrc"))
	roots := t.configured([]string{own, "/etc/wgetrc"}, "cacertificate")
	bundle, err := t.bundle("wget", cmp.Or(roots, t.system))
	if err != nil {
		return err
	}
	t.Vars["WGETRC"] = filepath.Join(t.options.Dir, "wgetrc")
	return t.extendSettings(own, t.Vars["WGETRC"], "ca_certificate = "+bundle)
}

// addCurl replaces a curlrc that has cacert, which wins over every variable.
func (t *Installation) addCurl() error {
	files := []string{"$CURL_HOME/.curlrc", "$XDG_CONFIG_HOME/curlrc", "~/.curlrc", "~/.config/curlrc"}
	first := slices.IndexFunc(files, func(file string) bool { return isRegular(t.expand(file)) })
	if first < 0 {
		return nil
	}
	roots := t.configured(files[first:first+1], "cacert")
	if roots == "" {
		return nil
	}
	bundle, err := t.bundle("curl", roots)
	if err != nil {
		return err
	}
	t.Vars["CURL_HOME"] = t.options.Dir
	line := fmt.Sprintf("cacert = %q", bundle)
	return t.extendSettings(t.expand(files[first]), filepath.Join(t.options.Dir, ".curlrc"), line)
}

// extendSettings writes original and then line to path.
func (t *Installation) extendSettings(original, path, line string) error {
	var text []byte
	if !t.options.Confined {
		var err error
		text, err = readIfAllowed(original)
		if err != nil {
			return fmt.Errorf("cannot add this run's CA to a client's settings: %w", err)
		}
	}
	return os.WriteFile(path, append(text, "\n"+line+"\n"...), 0o600)
}
