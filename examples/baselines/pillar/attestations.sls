#!yaml
# What a person has checked, for the controls that the engine cannot read. Until one is here, it is not reviewed.
# An entry counts for every object that gets this file, so use the top file to give each vCenter its own.
#
# halosphere:
#   attestations:
#     VCSA-80-000024:
#       result: pass            # or fail, or not_applicable
#       who: security office
#       when: 2026-11-02
#       evidence: CHG-1042, a screenshot of the login page
#       expires: 2027-11-01
