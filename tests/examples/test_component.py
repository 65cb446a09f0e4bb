from tests.support.agent import Agent, bash


def test_the_guides_component_is_one_file(product_with, provider):
    product = product_with("rulers.py", "components")
    agent = Agent(provider, product.url, headers={"x-context-guru-pipeline": "rulers"})
    agent.turn(bash("./report"))
    call = agent.answer(f"{'=' * 120}\ntotal: 3\n{'-' * 120}")

    assert agent.turn().results[call].startswith("========\ntotal: 3\n--------\n<<cg:")
