package deploy

import (
	"errors"
	"io"
	"path"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/test/rig"
)

// An object holds those fields of a Kubernetes object that the tests follow.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct{ Template struct{ Spec pod } }
}

type pod struct {
	InitContainers []container `yaml:"initContainers"`
	Containers     []container
	Volumes        []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
		Secret    struct {
			Name string `yaml:"secretName"`
		}
	}
}

type container struct {
	Name    string
	Command []string
	Env     []struct {
		Name, Value string
		From        struct {
			Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Mounts []struct {
		Name    string
		Path    string `yaml:"mountPath"`
		SubPath string `yaml:"subPath"`
	} `yaml:"volumeMounts"`
	Security struct {
		User         int   `yaml:"runAsUser"`
		Escalation   *bool `yaml:"allowPrivilegeEscalation"`
		Capabilities struct{ Add, Drop []string }
	} `yaml:"securityContext"`

	env   map[string]string
	files map[string]string // what its ConfigMaps put where
	// mounted maps a folder to the name of the Secret or ConfigMap that fills it.
	mounted map[string]string
}

// containers returns the containers of a manifest by name.
func containers(t *testing.T, manifest string) map[string]container {
	t.Helper()
	var pods []pod
	configMaps := map[string]map[string]string{}
	decoder := yaml.NewDecoder(strings.NewReader(rig.ReadFile(t, inRepo(t, "configs/kubernetes/"+manifest))))
	for {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			break
		}
		assert.Must(t, err)
		if o.Kind == "ConfigMap" {
			configMaps[o.Metadata.Name] = o.Data
		}
		pods = append(pods, o.Spec.Template.Spec)
	}
	byName := map[string]container{}
	for _, p := range pods {
		volumes := map[string]map[string]string{}
		objects := map[string]string{}
		for _, v := range p.Volumes {
			objects[v.Name] = v.Secret.Name + v.ConfigMap.Name
			volumes[v.Name] = configMaps[v.ConfigMap.Name]
		}
		for _, c := range append(p.InitContainers, p.Containers...) {
			c.env, c.files = map[string]string{}, map[string]string{}
			c.mounted = map[string]string{}
			for _, e := range c.Env {
				c.env[e.Name] = e.Value
			}
			for _, m := range c.Mounts {
				assert.Equal(t, "subPath, which stops reloads", m.SubPath, "")
				c.mounted[m.Path] = objects[m.Name]
				for name, text := range volumes[m.Name] {
					c.files[path.Join(m.Path, name)] = text
				}
			}
			byName[c.Name] = c
		}
	}
	return byName
}

func wantGoodPolicy(t *testing.T, file string) {
	t.Helper()
	r := rig.Fetchgate(t, "check", "--no-resolve", "--policy", file)
	assert.Equal(t, "exit status of check", r.Code, 0)
	assert.Contains(t, "check", r.Stdout+r.Stderr, "tests: 3 passed, 0 failed")
}
