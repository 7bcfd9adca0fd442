{
  "base": {
    "esx*": [
      "host",
      "lockout"
    ],
    "esx0002.lab.test": [
      "unlock"
    ],
    "esx0003.lab.test": [
      "unlock"
    ],
    "web1": [
      "web"
    ],
    "cluster.vc1.cluster01": [
      "cluster"
    ],
    "datacenter.vc1.dc1": [
      "datacenter"
    ],
    "vcenter.vc1": [
      "vcenter"
    ],
    "vm.vc1.vm0001": [
      "vm"
    ]
  }
}
