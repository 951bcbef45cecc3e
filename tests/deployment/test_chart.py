"""The chart on a real API server, whose controllers make pods that no node runs."""

import json

import pytest
from cryptography import x509

from .cluster import CHART
from .processes import CommandError, eventually, run

SECRETS = "unjam-ca", "unjam-tls", "unjam-token"


def arguments(pod):
    return pod["spec"]["containers"][0]["args"]


def test_helm_lint_passes():
    run("helm", "lint", "--strict", CHART)


def test_it_installs_upgrades_and_rolls_back_with_the_same_credentials(release):
    release.apply()
    eventually(lambda: len(release.pods()) == 2)  # the autoscaler's least
    credentials = [release.secret(name) for name in SECRETS]

    release.apply(server={"logLevel": "debug"})
    eventually(lambda: any("--log-level=debug" in arguments(pod) for pod in release.pods()))
    assert release.get("deployment/unjam")["spec"]["replicas"] == 2
    assert [release.secret(name) for name in SECRETS] == credentials

    release.helm("rollback", "unjam")
    assert "--log-level=info" in arguments(release.get("deployment/unjam")["spec"]["template"])
    assert sum("--log-level=info" in arguments(pod) for pod in release.pods()) == 2
    assert [release.secret(name) for name in SECRETS] == credentials


def test_the_namespace_does_refuse_a_pod_that_is_not_restricted(release):
    release.apply(podSecurityContext={"runAsNonRoot": False})
    eventually(lambda: "violates PodSecurity" in json.dumps(release.get("deployment/unjam")))
    assert not release.pods()


def test_a_revoked_token_does_not_come_back(release):
    release.apply()
    release.set_tokens("new")
    release.apply(server={"logLevel": "debug"})
    release.helm("rollback", "unjam", "1")
    assert release.secret("unjam-token") == {"token": "new"}


def test_a_new_name_gets_a_new_certificate_from_the_same_authority(release):
    release.apply()
    authority = release.secret("unjam-tls")["ca.crt"]
    release.apply(tls={"extraNames": ["receiver.example"], "extraIPs": ["192.0.2.1"]})

    certificate = x509.load_pem_x509_certificate(release.secret("unjam-tls")["tls.crt"].encode())
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(authority.encode()))
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    headless = f"unjam-headless.{release.namespace}.svc.cluster.local"
    assert {"receiver.example", "192.0.2.1", headless} <= {str(name.value) for name in names}


def test_selectors_and_ports_lead_to_the_servers(release):
    release.apply(autoscaling={"enabled": False}, replicaCount=3)
    eventually(lambda: len(release.pods()) == 3)
    services = release.get("services")["items"]
    selectors = [service["spec"]["selector"] for service in services] + [
        release.get("networkpolicy/unjam")["spec"]["podSelector"]["matchLabels"],
        release.get("poddisruptionbudget/unjam")["spec"]["selector"]["matchLabels"],
    ]
    assert [len(release.pods(selector)) for selector in selectors] == [3, 3, 3, 3]

    [container] = release.server_pod()["spec"]["containers"]
    numbers = {port["name"]: port["containerPort"] for port in container["ports"]}
    reached = [[numbers[port["targetPort"]] for port in each["spec"]["ports"]] for each in services]
    assert reached == [[50051], [50051, 9464]]


def test_an_empty_list_of_peers_admits_nobody(release):
    release.apply(networkPolicy={"clients": [], "monitoring": []})
    [rule] = release.get("networkpolicy/unjam")["spec"]["ingress"]
    [peer] = rule["from"]
    assert peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] == "test"


def test_the_optional_values_make_valid_objects(release):
    digest, name = "sha256:" + "0" * 64, "a" * 63
    anywhere = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "rack"}]}
    depth = {
        "metric": {"name": "unjam_queue_depth"},
        "target": {"type": "AverageValue", "averageValue": "2"},
    }
    release.apply(
        fullnameOverride=name,
        image={"repository": "team/unjam", "digest": digest, "pullSecrets": ["pull"]},
        server={"workers": 2, "maxFrames": 8, "drainTimeout": 100},
        resources={"limits": {"memory": "7.5Gi"}},
        service={"type": "LoadBalancer", "annotations": {"internal": "true"}},
        autoscaling={
            "metrics": [{"type": "Pods", "pods": depth}],
            "behavior": {"scaleDown": {"stabilizationWindowSeconds": 900}},
        },
        podDisruptionBudget={"maxUnavailable": "25%"},
        networkPolicy={"clients": [{"ipBlock": {"cidr": "192.0.2.0/24"}}], "egress": [{}]},
        podLabels={"team": "radio"},
        podAnnotations={"note": "a: b"},
        podSecurityContext={"runAsUser": None, "runAsGroup": None, "fsGroup": None},
        priorityClassName="system-cluster-critical",
        nodeSelector={"pool": "dsp"},
        tolerations=[{"key": "dsp", "operator": "Exists"}],
        affinity={"podAntiAffinity": apart},
        topologySpreadConstraints=[anywhere],
        ipv6=True,
    )
    pod = eventually(lambda: release.pods({"team": "radio"}))[0]
    assert pod["spec"]["containers"][0]["image"] == f"team/unjam@{digest}"
    assert pod["spec"]["nodeSelector"] == {"pool": "dsp"}
    assert pod["spec"]["terminationGracePeriodSeconds"] >= 5 + 100 + 2
    assert "runAsUser" not in pod["spec"]["securityContext"]
    assert {"--max-frames=8", "--http-listen=[::]:9464"} <= set(arguments(pod))


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("server.wokers=2", "wokers"),
        ("server.workers=0", "workers"),
        ("server.logLevel=loud", "logLevel"),
        ("server.bufferMib=8", "at least server.maxMessageMib"),
        ("server.maxMessageMib=128", "clients could make the server use"),
        ("resources.limits.memory=2048Mi", "clients could make the server use"),
        ("auth.token.enabled=false", "nothing authenticates clients"),
        ("auth.clientCertSecret=mine", "needs auth.clientCaSecret"),
        ("insecure=true,tls.existingSecret=mine", "unused"),
        ("tls.existingSecret=mine,tls.extraNames={a.example}", "cannot be added"),
        ("tls.caKey=root.pem", "needs tls.existingSecret"),
        ("autoscaling.minReplicas=11", "at least autoscaling.minReplicas"),
        ("alerts.enabled=true", "needs serviceMonitor.enabled"),
    ],
)
def test_bad_values_are_refused_with_their_cause(setting, cause):
    with pytest.raises(CommandError, match=cause):
        run("helm", "template", CHART, "--set", setting)


def test_with_existing_secrets_every_render_is_the_same():
    existing = "--set=tls.existingSecret=mine,auth.token.existingSecret=mine"
    first, second = (run("helm", "template", CHART, existing) for _ in range(2))
    assert first == second
    assert "kind: Secret" not in first
