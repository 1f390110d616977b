from decimal import Decimal

import pytest
from django.template import Context, RequestContext, Template
from django.utils import translation
from django.utils.safestring import mark_safe

from ratings.models import Car, Club, Rating, Tag
from ratings.templatetags.memoization import FragmentQueryError

pytestmark = pytest.mark.django_db


def compile_fragment(arguments, body):
    template = Template(
        f"{{% load i18n site_tags %}}{{% memoize {arguments} %}}{body}{{% endmemoize %}}"
    )
    return lambda **variables: template.render(Context(variables))


def test_fragment_is_rendered_once_for_equal_values():
    render = compile_fragment("car", '{{ car.name }} {% now "U.u" %}')
    assert render(car=Car.objects.first()) == render(car=Car.objects.first())


def test_fragment_follows_fields_and_related_rows():
    render = compile_fragment("rating", "{{ rating.car.name }} {{ rating.car.tags.all|join:'+' }}")
    ratings = Rating.objects.select_related("car").prefetch_related("car__tags")
    ratings = ratings.filter(car__name__startswith="BMW")
    assert render(rating=ratings.first()) == "BMW "
    Car.objects.filter(name="BMW").update(name="BMW M3")
    assert render(rating=ratings.first()) == "BMW M3 "
    Car.objects.get(name="BMW M3").tags.add(Tag.objects.create(name="coupe"))
    assert render(rating=ratings.first()) == "BMW M3 coupe"


def test_equal_values_that_render_differently_have_different_keys():
    render = compile_fragment("value", "{{ value }}")
    values = [1, True, Decimal("1.0"), mark_safe("<b>"), "<b>"]
    assert [render(value=value) for value in values] == ["1", "True", "1.0", "<b>", "&lt;b&gt;"]


def test_fragment_sees_only_its_arguments():
    render = compile_fragment("name=car.name", "{{ name }}{% if secret %} leaked{% endif %}")
    assert render(car=Car(name="Kia"), secret=True) == "Kia"


def test_query_in_fragment_is_rejected():
    with pytest.raises(FragmentQueryError):
        compile_fragment("car", "{{ car.ratings.count }}")(car=Car.objects.first())


def test_fragment_and_literal_message_follow_language():
    render = compile_fragment("score", '{% translate "Cars" %} {{ score }}')
    assert render(score=4.5) == "Cars 4.5"
    with translation.override("ru"):
        assert render(score=4.5) == "Машины 4,5"


def test_fragment_follows_club_currency(rf, admin_user):
    template = Template("{% load site_tags %}{% memoize cost %}{% price cost %}{% endmemoize %}")
    request = rf.get("/")
    request.user = admin_user
    for currency in "€$":
        Club(pk=1, currency=currency).save()
        assert template.render(RequestContext(request, {"cost": Decimal(5)})) == f"{currency}5"
