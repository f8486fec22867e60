"""A state as version 1 stores it. Users' checkpoints hold such states, so these values never change."""

from __future__ import annotations

import json
import random

from torch_support import Mapped

import stoker

GENERATOR = """
eAGN2PkjVVsbB/DjSImOiAzJFCqEhK5cXCU0uUWSChlKyTxVxiiZMyRjuElJRMkVlTknkTIUpaJBSSUpQynyvt/H+we8/fLxffY+++y11rPX
FgZj5p8zk8Hg+O+Ps/+XF7ByEvEj56DKWmgu/90d+icG5cB5r4qp7qteM4D8xNJiOTRq2BAIK+yn9CCzWbcP2vEbhkK/VBd+aDlUcw7WTyW0
wOm9bHu4pKe6Hc7v3bsGWkldpussVOx5g8yR/Lc5zFeW9YO9kvMcYFB2/DoYGV2bBkXbtlXBfaWRCtBGiyceMlt+fIb7+D/LwMxFcZnQ02YZ
N2QEl/4GPQqXBKDl/UC6v8Loe4LIYWINnrAx508fqNozSw56ZUQ8gULPUq2huc5GXdikKLIbrvKvp+8XZPz6iWzbfaYCfuPSFYMqmy2Wwdud
wlehzFhQGOSOShSG1zUF10OOqfhk2FNbStftGx7TQI7VGOWDGvdsT0ODZoWvkMUQovtMtFPajmxxeF8c3Lep7A9oxpHBC00rVu6AQWqnjsGx
s5xWMMYxjsZztmHRN+TykxUBMM1aXg2yqratggc7HtbAL18DNOGJrUJ0/FA9Swf5vrTkbWiTzRsDD3jwPYdBHwWUoIGxRw98q2SVDQUtfU9B
73AbGufWoOI9yKFcbjSOWP09FsgND1KrILvE6ShkKfvdgULPjlLf3JNyp3melhx5gbrDXVHqRymdvCFk3aW1f8FMXe65MFa7hdYhMdxaHVmq
bdgOJghEdMNZSnmv4QfvX3Tfo7tZNJ6/128bQV1suZcNlFbS/QjTOXbTfcQdumWCfJCjIQqqeo4aQfXF4tJQ7xjvAeh49xX14USsGd3HmlCZ
WNQN7/Dzwp8xnS6wL7cuGEqZj1CfGM9a8R65kjuJnptHhpyXkWuiZlN/MT5x0/wpRd32Q/2myz+5cIqD+xHszEpcC9fmZdD9JbjZnUO+7C/s
D40mAul8h0dx1Mep91U4UWcrKdL8mvTuoXUx4RKn/snynyeJ44bvjtH3ys/d4Ytcr+54H245upX6U8pIoR1ZqWYhzbeXkjb14bHI9DHURWtF
8uC0k2ESLJw3TeuhLVESjezwXJvG8+CoPe0rkZr1mairdT2k5+XdVKErcp77RAj8EjuLznPddKYY+XSgoAjkOTVK65r882U1cruFN+03ywOC
U5DjA5Ip/5ZRpfm6WWvvjHr4ipJ+uCXYyAb2/Ni9ELr52oxDe5soGucW1kt6PlsDeB1RZ20vpP3iuJZ1M7LsRq0cKHo9hQOWem5MhJzXXk5A
C5Wxp/B95aez8HZWvAC5M08cdktfovm5a9edjGwSI/0DFheI0n6SN3KanpNm1Toz1J09VbPgmyvKR2AhX4g7ZDYxC+CVwMlWWHD3JO2r64vq
HJAfvq3xhnXLTEbgxJgPrcP7oottyDKrjc/D5M1yolAsyKAX7pkKeQh5fxZQX2fHfLdF1uFzpflNZ2rQ/DRJ5EugPhjUkw67Hs2hz7Hm89G4
28r6V6L+4sSv+dA1QDcbyrx+IgQF3PMToOUO652Q6bOAC65c7qoPJRU25sMkRqYwHLFVvgq3Tc63hjLCepSFBjXlkDd57qfx8EzsoefpWigt
G8PXuUwfx3dU9fnCrm7mVvjSo24f9PGboHVQlZr9Hdl21xIZaFfVSPfVMMlmI09871eEpfXbqa+iwk7Q+gSvc6XnfeySaTGOi+Q2DkD2iQqa
L32nW7Q/8ovMPJcF72RovQdUtb1wnjRnTxi0HR6YA3t3ltP9/VSepnlOTPGn89clPKX5LLUy3YDzVGXFg6B5sxzt2+8ctWl/nCqwCEV9TqFW
CUw8+00e6q7ipfeLSfBr6vuzuya/od6Up0jr8d3Fl8bdEm5E45VIXk3j4ApvkMR5arJm5VBkzJp8HVpGfSXfq0bnaRkLGuO4aYYhzcOUhm8E
cihH8TXoMmmgBbV0Yurh46D9bjDMdMATGh9R2Qu3LkpfDNkRRfPgmcoQGk+l6jIn5Hs2sZ+gbK7IccjF6ImDvQp8tP5y0330/dwmT5+i/k9B
+GrY/M1cF/6yYh6ErkVrDGH4Y+sAOKvT+ibMY558Bo1r/JTg3qTEIhh/TXwu/Ot3ryiUSPWg+Ra8zXkBuTLYkPYvZk6PBnJOft5XOBrAbw5X
16low+j3qRbwmGkIjZuVojuJrHr41i54dSS6DWaalajByhANWmcD2dkKyAvKjtD9a2XUUj8XrTSh45+bL9BxbjePjTjvRKA/fb+CcvUB5LvG
Bbeg/nDHS3jzewH9viRXrMeN/MjM3hp2DEbehgWF7rROl3uDtiOL7nrQB++4GFD/DE1E0X3PF1EfRJ336pUm2H34DF03YiDhBfKK67MN4JBQ
6zD8usM0BFoIbabrBDbytCPzZy6vhD/SlOg8lYklNB9H2Uk5qMfqvKXnfHmLwB/Id6Rv1EIRdiKtG7/QW3rO3icoXke9aPRPVbj0aTqtr+X2
IeoPsy4jfdRnJbbmw4KINxLwoFWxFQxQcIuBen0fpaD2oiclUCxLmL43WLw1GFnlw7+X4ZycN7ROk8vtPJFlXPhHYZRkSAN00I6Mgo9LG/lh
pZg79dU2Lh7qY7bnAA/q00tTaX/0G9hA+/SbvQNHUC/2X8yCnikCmvCJ3N0kuOzBj6WweN4WJjzw4Sqt18lm8V7k5qKBTfA104v2rd8H4tuQ
LVvK6b5PKwfUIZtq+5hASWV/Gsf84Glal4f9LgOo71k583vMBU/2OWSuUpU0mGMslAzNVwfQvPge303XfX7/+gfU98sb1cAB7/gmWLXp+TEY
u+iGD3R+rET7ekXk1RvI+r+7qO/ExfppXWSPf9FHfavTJ/qcfPmcHch82ts7YFaWlh68+PRzGTwTKUzft3nxOO1rKR1bM1F3WaZO+4Nj+BDt
I2UXrlMfy31+Rv2eMDuF5t91euZ9P+cmi/axP6uZ6/D5ZZYfaF5cpn9eQn7ksd8MOib35MKOnWezYJXdF+pX8VatUmSRblXq53WTr18jh323
PAzvJl+JgqIXHthC+TQ12m9irOxofBkR/bQvqR9h3MHx1Lilq2BZo9cTyHNp+Dq8tcVEH4Zd2LgW+gnW7odB2VK/ofa7U4vgV+9imtdzvcM5
yJriJW9hNVNJFy6WMaT+dxV2/kz1hOJ4qHnoPs2TgNYLuv/zhz5sQN2w+rsD7OQxs4Q1MXGU97Knaf3VykTsUE9WCIiE3mtyW2HpwpFgyCXZ
SH1fJ36LA/lipxedFyTTSb9vsT1bF6OeXZI3G4a7VQhB74QUZyg2T4Dm47i6JtW/9qcnoq630Y3GfyjNlO5rxLPmBerJ2evfwNOcnHxQoPRw
NUzZlGcOtdbG/AlzPWrmwn8K3QNhZbcszZO0JietZ/39Lb6os01j6bxqho80so559Ht4PlF5Alrln94LV9jkHodM6whvyMG0EoCyATPvsaCM
kW/IwZWi/bAlWGAlDLvXmQlD7LK0IE/7ilFYEnVqN1Td30/z1ZYVq4OcY1BXAMue6HFBkcAcXljCOL8Gdj4IpffNCcHD0ciJrRWd0MEnzQnW
SqxiQzOp8/R9DD29d8iymhdloN1VrW3wIMuJ5rnTZ0MR8mpNS9o3nPsNqT/cU9l0/6Zl/LTfHOWy/YDzlhQ4jMMa1qHzsKl+6BU8ZeEtCKXv
9F2A3zjK0+ALLhsPOBZiQvNw49cY9YVbYy+9x/Jaaug9drRvhL5XIaeaxvuH3w+aB5v1X+i5XSg7EY7r2PvMoueG4WazArmtX4Q+/9Ph0lrk
A3OMaB182ybo+R67yUXzu/qvRcI4nh49XQZXDc78PhOyg3MEWXFgzzTM7eKk+6qYmzOAPGk8bgfT3PUXQPW557jhqSXl9Jw1LvlRgTz1aNcY
TLKWtocrz7YGwfbfo3T9An+JZmS97nEXWDck5wari76th5H5X0ugY1cxvX83s0f+Rc5bEE59N6g48/+Glg6jDNRLlU7SevQued6AvHRn60HI
J2xG/emUdIf68OI1cVPUD5uV0P76oEqW1sMiVE4Z9fflw3XwaLv7Pti5gEHr7uN0k94DHxn/Uh86l5r54/i7KBV6/uO/DJ1AZjUta4SyKTN/
t3pWeZn2K8nsmb//jPDYaeC40njuXagiMU7z0HPWJh9Z7HMRXT/tmA6tS6lpO+1Xvuccr+G4UNpK6ut120tpPx4PVKZ953nzrUgcv/3qGj3/
vZUsei50BoMGUB9v9BKCEcNvvODi1me0X1jYLixGbuxS7oIWH19nwY4bXDR+/Pz//PsPi2HDPQ==
""".replace("\n", "")

STATE = {
    "version": 1,
    "order": "torch",
    "samples": 10,
    "batch_size": 2,
    "lanes": None,
    "epoch": 1,
    "place": 2,
    "reads": 5,
    "base_seed": "1895649597198586619",
    "pipe_seed": "0",
    "passes": 1,
    "samplers": "[{}, {}]",
    "generators": {},
    "draws": json.dumps({"1": {"torch": {"tensor": {"array": ["|u1", [5056], {"bytes": GENERATOR}]}}}}),
    "fell_back": False,
}


def test_a_stored_state_gives_the_rest_of_its_pass() -> None:
    dataset = Mapped(10, lambda index: (index, random.randrange(1000)))
    loader = stoker.torch.DataLoader(dataset, batch_size=2, shuffle=True, num_workers=1)
    loader.load_state_dict(STATE)
    rest = [[column.tolist() for column in batch] for batch in loader]
    assert rest == [[[8, 9], [47, 59]], [[5, 3], [703, 208]], [[6, 1], [444, 710]]]
