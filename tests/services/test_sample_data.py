"""Which sample people and cars the removal deletes."""

from ratings.models import (
    Car,
    Person,
    Photo,
    Rating,
    Tag,
)


def test_remove_sample_keeps_records_that_real_people_use(run_command, create_ratings):
    create_ratings("Ann", BMW=3)
    Car.objects.create(name="Unrated")
    Person.objects.filter(name="Сергей").update(is_sample=False)
    Rating.objects.filter(person__name="Сергей").exclude(car__name="Ford").delete()
    assert "People: 4. Cars: 4." in run_command("remove_sample")
    assert {car.name for car in Car.objects.all()} == {"BMW", "Ford", "Unrated"}
    assert "People: 0. Cars: 0." in run_command("remove_sample")


def test_remove_sample_keeps_cars_with_attributes_or_a_photo(run_command):
    bmw, ford = Car.objects.filter(name__in=["BMW", "Ford"])
    bmw.tags.add(Tag.objects.create(name="saloon"), Tag.objects.create(name="German"))
    Photo.objects.create(car=ford, image=b"1", thumbnail=b"1")
    for name, attribute in (("Audi", "year"), ("Volvo", "price"), ("ВАЗ", "link")):
        Car.objects.filter(name=name).update(**{attribute: 0})
    assert "Cars: 1." in run_command("remove_sample")
    assert Car.objects.filter(is_sample=False).count() == 5
